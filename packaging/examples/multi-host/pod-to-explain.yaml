# polydra-controller explain pod-to-explain.yaml
# Not for kubectl: this is a pod as its Job would make it, and as much of the Job as matters.
apiVersion: v1
kind: Pod
metadata:
  labels:
    polydra.dev/wiring: torch
  annotations:
    batch.kubernetes.io/job-completion-index: "2"
spec:
  subdomain: train
  containers:
    - name: main
      env:
        - {name: MASTER_PORT, value: "1234"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec: {completionMode: Indexed, completions: 4, parallelism: 4}
