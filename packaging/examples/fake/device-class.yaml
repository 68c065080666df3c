apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: fake.polydra.dev
spec:
  extendedResourceName: polydra.dev/fake
  selectors:
    - cel:
        expression: >-
          device.driver == "fake.polydra.dev" &&
          device.attributes["fake.polydra.dev"].unit == "chip"
