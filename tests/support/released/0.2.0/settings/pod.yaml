# For `explain`: a pod that gets both a node pool and its rank.
apiVersion: v1
kind: Pod
metadata:
  labels: {polydra.dev/wiring: torch, team: vision}
  annotations: {batch.kubernetes.io/job-completion-index: "0"}
spec:
  subdomain: train
  nodeSelector:
    cloud.google.com/gke-tpu-accelerator: tpu-v5p-slice
    cloud.google.com/gke-tpu-topology: 2x2x2
    cloud.google.com/gke-spot: "true"
  containers:
    - name: main
      resources:
        limits: {google.com/tpu: 4, example.com/tpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec: {completionMode: Indexed, completions: 2, parallelism: 2}
