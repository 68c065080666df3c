# Chart values for a GKE node pool whose TPUs are left to a DRA driver.
backends:
  tpu:
    # Has libtpu serve duty cycle and HBM use, which the agent then exports.
    runtime_metrics: true
  tt: {enabled: false}
  furiosa: {enabled: false}
hostPaths:
  # All of these nodes have TPUs, so the agent needs no more of /tmp than their log directory.
  createTpuDirectories: true
kubeletPlugin:
  nodeSelector:
    cloud.google.com/gke-tpu-dra-driver: "true"
  containers:
    networkOptimizer: {enabled: true}
    logCollector: {enabled: true}
# libtpu cannot start without it on v6e and later.
vbarAgent: {enabled: true}
