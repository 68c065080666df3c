# Four chips that form a 2x2 block: half of an eight-chip host, or all of a four-chip one.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-four-chips
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly:
            deviceClassName: tpu.google.com
            count: 4
      constraints:
        - matchAttribute: tpu.google.com/quad
---
apiVersion: v1
kind: Pod
metadata:
  name: tpu-four-chips
spec:
  restartPolicy: Never
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
  resourceClaims:
    - {name: tpu, resourceClaimTemplateName: tpu-four-chips}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "env | grep TPU_ | sort; find /dev -name 'accel*' -o -path '/dev/vfio/*'"]
      resources:
        claims:
          - name: tpu
