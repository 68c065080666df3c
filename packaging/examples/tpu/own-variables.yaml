# A driver's variables override the pod's own, so a pod that numbers its workers itself, or has a
# webhook do it, names the variables that the driver should leave alone.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-own-variables
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly:
            deviceClassName: tpu.google.com
            allocationMode: All
      config:
        - opaque:
            driver: tpu.google.com
            parameters:
              omit_env: [TPU_WORKER_ID, TPU_WORKER_HOSTNAMES]
---
apiVersion: v1
kind: Pod
metadata:
  name: tpu-own-variables
spec:
  restartPolicy: Never
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
  resourceClaims:
    - {name: tpu, resourceClaimTemplateName: tpu-own-variables}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "env | grep TPU_ | sort; find /dev -name 'accel*' -o -path '/dev/vfio/*'"]
      env:
        - {name: TPU_WORKER_ID, value: "0"}
        - {name: TPU_WORKER_HOSTNAMES, value: trainer-0.trainer}
      resources:
        claims:
          - name: tpu
