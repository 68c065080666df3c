# For `polydra-controller explain`: the leader pod of a JobSet's first Job, on a reservation.
apiVersion: v1
kind: Pod
metadata:
  name: train-workers-0-0
  namespace: team
  labels:
    batch.kubernetes.io/job-name: train-workers-0
    jobset.sigs.k8s.io/jobset-name: train
  annotations:
    batch.kubernetes.io/job-completion-index: "0"
spec:
  nodeSelector:
    cloud.google.com/gke-tpu-accelerator: tpu7x
    cloud.google.com/gke-tpu-topology: 2x4x4
    cloud.google.com/reservation-name: my-reservation
  containers:
    - name: train
      image: busybox:1.36
      resources:
        limits:
          google.com/tpu: 4
