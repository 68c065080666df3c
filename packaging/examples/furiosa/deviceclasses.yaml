# The first replaces FuriosaAI's class of that name, which would match partitions too.
# extendedResourceName needs the feature gate DRAExtendedResource, on from Kubernetes 1.36.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: npu.furiosa.ai
spec:
  extendedResourceName: furiosa.ai/rngd
  selectors:
    - cel:
        expression: device.driver == "npu.furiosa.ai"
    - cel:
        expression: device.attributes["npu.furiosa.ai"].coreCount == 8
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: 4core.npu.furiosa.ai
spec:
  selectors:
    - cel:
        expression: device.driver == "npu.furiosa.ai"
    - cel:
        expression: device.attributes["npu.furiosa.ai"].coreCount == 4
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: 2core.npu.furiosa.ai
spec:
  selectors:
    - cel:
        expression: device.driver == "npu.furiosa.ai"
    - cel:
        expression: device.attributes["npu.furiosa.ai"].coreCount == 2
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: 1core.npu.furiosa.ai
spec:
  selectors:
    - cel:
        expression: device.driver == "npu.furiosa.ai"
    - cel:
        expression: device.attributes["npu.furiosa.ai"].coreCount == 1
