kind: Pod
metadata:
  labels: &labels
    polydra.dev/wiring: tpu
    job-name: s-w-1
    batch.kubernetes.io/job-completion-index: "1"
    jobset.sigs.k8s.io/jobset-name: s
    jobset.sigs.k8s.io/replicatedjob-name: w
    jobset.sigs.k8s.io/replicatedjob-replicas: "2"
  annotations: {<<: *labels, polydra.dev/wiring-omit: torch}
spec:
  subdomain: s
  nodeSelector: {tpu.google.com/topology: 2x2x2, tpu.google.com/accelerator: tpu7x}
  resourceClaims: [{name: c, resourceClaimName: c}]
  containers: [{name: a, env: [{name: RANK}], resources: {claims: [{name: c}]}}]
--- {kind: Job, metadata: {name: s-w-1}, spec: {completions: 2, parallelism: 2}}
---
kind: JobSet
metadata: {name: s}
spec: {coordinator: {replicatedJob: w}, replicatedJobs: [{name: w, replicas: 2}]}
---
kind: ResourceClaim
metadata: {name: c}
spec: {devices: {requests: [{name: r, exactly: {deviceClassName: tpu.google.com, count: 4}}]}}
