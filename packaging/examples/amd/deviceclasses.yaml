# As in AMD's own driver, this class matches whole GPUs and partitions alike.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.amd.com
spec:
  extendedResourceName: amd.com/gpu
  selectors:
    - cel:
        expression: device.driver == "gpu.amd.com"
