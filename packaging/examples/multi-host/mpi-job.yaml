# kubepmix joins these four pods into one MPI world, and Polydra gives each a chip. Install kubepmix
# first, and use an image with your MPI program. This has never been run.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: mpi-chip
spec:
  spec:
    devices:
      requests:
        - name: chip
          exactly: {deviceClassName: tenstorrent.com}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: mpi
  labels:
    # On the Job. Its pods need no polydra.dev/wiring.
    kubepmix.dev/enabled: "true"
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      resourceClaims:
        - {name: chip, resourceClaimTemplateName: mpi-chip}
      containers:
        - name: main
          image: localhost/your-mpi-program
          resources:
            claims: [{name: chip}]
