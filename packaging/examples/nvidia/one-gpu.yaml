# Any whole GPU of 40 GB or more. Such a GPU reports a little less than 40 GiB.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: nvidia-one-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.nvidia.com
            selectors:
              - cel:
                  expression: device.capacity["gpu.nvidia.com"].memory.compareTo(quantity("39Gi")) >= 0
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-one-gpu
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: nvidia-one-gpu}
  containers:
    - name: show
      image: debian:12-slim
      command: [nvidia-smi, -L]
      resources:
        claims:
          - name: gpus
