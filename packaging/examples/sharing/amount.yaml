# One share, with 4 GiB. It needs the feature gate DRAConsumableCapacity.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: amount
spec:
  spec:
    devices:
      requests:
        - name: chip
          exactly:
            deviceClassName: fake.polydra.dev
            capacity:
              requests: {memory: 4Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: amount
spec:
  terminationGracePeriodSeconds: 1
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: amount}
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, infinity]
      resources:
        claims: [{name: devices}]
