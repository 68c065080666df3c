# Two v6e slices of four hosts each. Install JobSet, and apply tpu-claim.yaml first.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: multislice
  annotations:
    # A node pool is a slice, and each Job gets one to itself.
    alpha.jobset.sigs.k8s.io/exclusive-topology: cloud.google.com/gke-nodepool
spec:
  replicatedJobs:
    - name: slice
      replicas: 2
      template:
        spec:
          completions: 4
          parallelism: 4
          backoffLimit: 0
          template:
            metadata:
              labels:
                polydra.dev/wiring: tpu
            spec:
              restartPolicy: Never
              nodeSelector:
                cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
                cloud.google.com/gke-tpu-topology: 4x4
              tolerations:
                - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
              resourceClaims:
                - {name: tpu, resourceClaimTemplateName: tpu-wired}
              containers:
                - name: main
                  image: busybox:1.36
                  command: [sh, -c, "env | grep -e TPU_ -e MEGASCALE_ | sort"]
                  securityContext:
                    # libtpu needs these, since VFIO pins the memory that the chips read.
                    capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}
                  resources:
                    claims: [{name: tpu}]
