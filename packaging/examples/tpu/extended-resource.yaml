# Polydra's controller turns this limit into a claim for a block. Without the controller the pod gets
# the first free chips, and cannot start if those form no block; see docs/tpu-limits.md.
apiVersion: v1
kind: Pod
metadata:
  name: tpu-extended-resource
spec:
  restartPolicy: Never
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "env | grep TPU_ | sort; find /dev -name 'accel*' -o -path '/dev/vfio/*'"]
      resources:
        limits:
          google.com/tpu: 4
