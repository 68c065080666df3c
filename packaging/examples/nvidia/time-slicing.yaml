# A GPU, or with `shares` a share of one, whose processes take long turns.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: nvidia-time-slicing
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.nvidia.com
      config:
        - opaque:
            driver: gpu.nvidia.com
            parameters:
              apiVersion: resource.nvidia.com/v1beta1
              kind: GpuConfig
              sharing:
                strategy: TimeSlicing
                timeSlicingConfig: {interval: Long}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-time-slicing
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: nvidia-time-slicing}
  containers:
    - name: show
      image: debian:12-slim
      command: [nvidia-smi, -L]
      resources:
        claims:
          - name: gpus
