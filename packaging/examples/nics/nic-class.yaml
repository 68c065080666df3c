# DraNet's NICs that are on the PCI bus. The SR-IOV driver's chart brings a class of its own.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: nic
spec:
  selectors:
    - cel:
        expression: device.driver == "dra.net" && has(device.attributes["dra.net"].pciAddress)
