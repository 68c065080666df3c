# One v6e slice of four hosts. Apply tpu-claim.yaml first.
apiVersion: v1
kind: Service
metadata:
  name: slice
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: slice
---
apiVersion: batch/v1
kind: Job
metadata:
  name: slice
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 0
  template:
    metadata:
      labels:
        polydra.dev/wiring: tpu
    spec:
      subdomain: slice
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
          command: [sh, -c, "env | grep TPU_ | sort"]
          securityContext:
            # libtpu needs these, since VFIO pins the memory that the chips read.
            capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}
          resources:
            claims: [{name: tpu}]
