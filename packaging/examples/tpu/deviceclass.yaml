# The class that Google's driver installs, plus extendedResourceName: with it, a pod may also ask
# for google.com/tpu among its limits. That needs the feature gate DRAExtendedResource, which is on
# from Kubernetes 1.36.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: tpu.google.com
spec:
  extendedResourceName: google.com/tpu
  selectors:
    - cel:
        expression: device.driver == "tpu.google.com"
