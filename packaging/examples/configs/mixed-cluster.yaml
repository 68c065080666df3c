# Two kinds of node with different settings. Install the chart with controller.enabled=true and
# kubeletPlugin.enabled=false.
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: tpu
spec:
  # On any other TPU node, GKE's own device plugin serves the same chips. Where v6e and later need
  # Google's vbar control agent, the chart runs it.
  nodeSelector:
    cloud.google.com/gke-tpu-dra-driver: "true"
  config:
    on_unhealthy: evict
  backends:
    tt: {enabled: false}
    furiosa: {enabled: false}
---
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: inference
spec:
  nodeSelector:
    example.com/pool: inference
  mode: device-plugin
  resources:
    limits: {memory: 256Mi}
  backends:
    tpu: {enabled: false}
    tt: {enabled: false}
