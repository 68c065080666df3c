# Three pods print their injected ranks, without devices: kubectl logs -l job-name=torch --prefix
apiVersion: v1
kind: Service
metadata:
  name: torch
spec:
  clusterIP: None
  # Workers must find each other before they are ready.
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: torch
---
apiVersion: batch/v1
kind: Job
metadata:
  name: torch
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    metadata:
      labels:
        polydra.dev/wiring: torch
    spec:
      subdomain: torch
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.36
          # In an image with PyTorch: [torchrun, --nproc-per-node=4, train.py]
          command: [echo, "$(RANK) of $(WORLD_SIZE) at $(RENDEZVOUS)"]
          env:
            - {name: RENDEZVOUS, value: "tcp://$(MASTER_ADDR):$(MASTER_PORT)"}
