apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: same-root
spec:
  metadata:
    labels: {example: same-root}
  spec:
    devices:
      requests:
        - name: chip
          exactly: {deviceClassName: npu.furiosa.ai}
        - name: nic
          exactly: {deviceClassName: nic}
      constraints:
        - matchAttribute: resource.kubernetes.io/pcieRoot
---
apiVersion: v1
kind: Pod
metadata:
  name: same-root
spec:
  terminationGracePeriodSeconds: 1
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: same-root}
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, infinity]
      resources:
        claims: [{name: devices}]
