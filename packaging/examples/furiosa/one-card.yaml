# Any whole card.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: furiosa-one-card
spec:
  spec:
    devices:
      requests:
        - name: devices
          exactly:
            deviceClassName: npu.furiosa.ai
---
apiVersion: v1
kind: Pod
metadata:
  name: furiosa-one-card
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: furiosa-one-card}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, /dev/rngd]
      resources:
        claims:
          - name: devices
