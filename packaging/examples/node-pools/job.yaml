# Two hosts of four v5p chips, by GKE's device plugin. The pod of index 0 gets the pool made.
apiVersion: batch/v1
kind: Job
metadata:
  name: two-hosts
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        cloud.google.com/gke-tpu-accelerator: tpu-v5p-slice
        cloud.google.com/gke-tpu-topology: 2x2x2
        # It becomes a label of the nodes, and so keeps the pods to their own pool.
        pool-of: two-hosts
      containers:
        - name: show
          image: busybox:1.36
          command: [sh, -c, "env | grep TPU_ | sort"]
          securityContext:
            # libtpu needs these, since VFIO pins the memory that the chips read.
            capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}
          resources:
            limits:
              google.com/tpu: 4
