# No claim of its own, and so no constraint: ask for all of a host's chips, or for 1. Other counts
# get the first free chips, and are refused if those do not form a block.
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
