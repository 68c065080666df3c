apiVersion: batch/v1
kind: Job
metadata:
  name: tpu-limit
  labels:
    kueue.x-k8s.io/queue-name: accelerators
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            limits: {google.com/tpu: 4}
