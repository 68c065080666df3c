apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-claim
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly: {deviceClassName: tpu.google.com, count: 4}
      constraints:
        - matchAttribute: tpu.google.com/quad
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tpu-claim
  labels:
    kueue.x-k8s.io/queue-name: accelerators
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      resourceClaims:
        - {name: devices, resourceClaimTemplateName: tpu-claim}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            claims: [{name: devices}]
