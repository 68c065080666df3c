# Two chips that are wired together. Chips that cannot be used as a pair have no pair attribute.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-two-chips
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly:
            deviceClassName: tpu.google.com
            count: 2
      constraints:
        - matchAttribute: tpu.google.com/pair
---
apiVersion: v1
kind: Pod
metadata:
  name: tpu-two-chips
spec:
  restartPolicy: Never
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
  resourceClaims:
    - {name: tpu, resourceClaimTemplateName: tpu-two-chips}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "env | grep TPU_ | sort; find /dev -name 'accel*' -o -path '/dev/vfio/*'"]
      resources:
        claims:
          - name: tpu
