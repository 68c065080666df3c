# Four spot hosts of v6e chips, by DRA. The nodes get the label that leaves their chips to Polydra.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: whole-tpu-host
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly:
            deviceClassName: tpu.google.com
            allocationMode: All
---
apiVersion: batch/v1
kind: Job
metadata:
  name: four-hosts
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
        cloud.google.com/gke-tpu-topology: 4x4
        cloud.google.com/gke-spot: "true"
        pool-of: four-hosts
      tolerations:
        - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
        - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
      resourceClaims:
        - {name: tpu, resourceClaimTemplateName: whole-tpu-host}
      containers:
        - name: show
          image: busybox:1.36
          command: [sh, -c, "env | grep TPU_ | sort"]
          securityContext:
            # libtpu needs these, since VFIO pins the memory that the chips read.
            capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}
          resources:
            claims:
              - name: tpu
