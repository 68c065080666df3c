# Chart values for the cluster that the script `cluster` makes.
image:
  # The script copies the image to the TPU VM.
  pullPolicy: Never
backends:
  tt: {enabled: false}
  furiosa: {enabled: false}
hostPaths:
  createTpuDirectories: true
kubeletPlugin:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
  containers:
    # libtpu cannot start without it on v6e and later.
    vbarControlAgent: {enabled: true}
