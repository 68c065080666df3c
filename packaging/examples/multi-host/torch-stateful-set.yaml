# Two pods of a StatefulSet print their injected ranks, without devices:
#   kubectl logs -l app=shards --prefix
apiVersion: v1
kind: Service
metadata:
  name: shards
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: shards}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
spec:
  replicas: 2
  serviceName: shards
  # Otherwise the second pod waits for the first to be ready, and the first for the second.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels:
        app: shards
        polydra.dev/wiring: torch
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: busybox:1.36
          command: [sh, -c, "echo $RANK of $WORLD_SIZE at $MASTER_ADDR; sleep inf"]
