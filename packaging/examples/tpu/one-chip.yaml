# One chip, on a host that can spare a single one.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-one-chip
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly:
            deviceClassName: tpu.google.com
            count: 1
            selectors:
              - cel:
                  expression: >-
                    device.attributes["tpu.google.com"].divisible ||
                    device.attributes["tpu.google.com"].chipCount == 1
---
apiVersion: v1
kind: Pod
metadata:
  name: tpu-one-chip
spec:
  restartPolicy: Never
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
  resourceClaims:
    - {name: tpu, resourceClaimTemplateName: tpu-one-chip}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "env | grep TPU_ | sort; find /dev -name 'accel*' -o -path '/dev/vfio/*'"]
      resources:
        claims:
          - name: tpu
