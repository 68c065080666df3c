apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: half-card
spec:
  spec:
    devices:
      requests:
        - name: cores
          exactly: {deviceClassName: 4core.npu.furiosa.ai}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: half-card
  labels:
    kueue.x-k8s.io/queue-name: accelerators
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      resourceClaims:
        - {name: devices, resourceClaimTemplateName: half-card}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            claims: [{name: devices}]
