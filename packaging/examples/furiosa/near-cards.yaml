# Two cards below one PCIe bridge. Match npu.furiosa.ai/socket to settle for one CPU socket.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: furiosa-near-cards
spec:
  spec:
    devices:
      requests:
        - name: devices
          exactly:
            deviceClassName: npu.furiosa.ai
            count: 2
      constraints:
        - matchAttribute: npu.furiosa.ai/pcieBridge
---
apiVersion: v1
kind: Pod
metadata:
  name: furiosa-near-cards
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: furiosa-near-cards}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, /dev/rngd]
      resources:
        claims:
          - name: devices
