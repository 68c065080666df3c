# Two GPUs that NVLink joins.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: nvidia-nvlink
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.nvidia.com
            count: 2
      constraints:
        - matchAttribute: gpu.nvidia.com/nvlinkGroup
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-nvlink
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: nvidia-nvlink}
  containers:
    - name: show
      image: debian:12-slim
      command: [nvidia-smi, -L]
      resources:
        claims:
          - name: gpus
