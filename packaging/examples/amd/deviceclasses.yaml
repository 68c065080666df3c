# As in AMD's own driver, this class matches whole GPUs and partitions alike.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.amd.com
spec:
  selectors:
    - cel:
        expression: device.driver == "gpu.amd.com"
---
# For the limit amd.com/gpu. It leaves out the partitions that are made on demand.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: static.gpu.amd.com
spec:
  extendedResourceName: amd.com/gpu
  selectors:
    - cel:
        expression: device.driver == "gpu.amd.com"
    - cel:
        expression: device.attributes["gpu.amd.com"].type == "amdgpu" || has(device.attributes["gpu.amd.com"].cardIndex)
