apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: tpu.google.com
spec:
  selectors:
    - cel: {expression: device.driver == "tpu.google.com"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: tpus
spec:
  devices:
    requests:
      - name: chips
        exactly: {deviceClassName: tpu.google.com, allocationMode: All}
---
apiVersion: v1
kind: Pod
metadata:
  name: demo
spec:
  resourceClaims:
    - {name: tpus, resourceClaimName: tpus}
  containers:
    - name: main
      image: localhost/busybox:test
      resources:
        claims: [{name: tpus}]
