# Every chip of one host. The only claim that suits every host, those of larger slices included.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-all-chips
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly:
            deviceClassName: tpu.google.com
            allocationMode: All
---
apiVersion: v1
kind: Pod
metadata:
  name: tpu-all-chips
spec:
  restartPolicy: Never
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
  resourceClaims:
    - {name: tpu, resourceClaimTemplateName: tpu-all-chips}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "env | grep TPU_ | sort; find /dev -name 'accel*' -o -path '/dev/vfio/*'"]
      resources:
        claims:
          - name: tpu
