# Two copies of a model server, each on a v6e slice of four hosts. Install LeaderWorkerSet and apply
# tpu-claim.yaml first.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  annotations:
    # Keeps each group on one slice.
    leaderworkerset.sigs.k8s.io/exclusive-topology: cloud.google.com/gke-nodepool
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 4
    workerTemplate:
      metadata:
        labels:
          polydra.dev/wiring: tpu
      spec:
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
            command: [sh, -c, "env | grep TPU_ | sort; sleep inf"]
            securityContext:
              # libtpu needs these, since VFIO pins the memory that the chips read.
              capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}
            resources:
              claims: [{name: tpu}]
