# Two pods with four cores each, so that they can share a card.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: furiosa-half
spec:
  spec:
    devices:
      requests:
        - name: devices
          exactly:
            deviceClassName: 4core.npu.furiosa.ai
---
apiVersion: v1
kind: Pod
metadata:
  name: furiosa-half-a
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: furiosa-half}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "ls /dev/rngd; sleep 3600"]
      resources:
        claims:
          - name: devices
---
apiVersion: v1
kind: Pod
metadata:
  name: furiosa-half-b
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: furiosa-half}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "ls /dev/rngd; sleep 3600"]
      resources:
        claims:
          - name: devices
