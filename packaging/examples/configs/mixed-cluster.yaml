# Two kinds of node with different settings. Install the chart with controller.enabled=true and
# kubeletPlugin.enabled=false.
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: tpu
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: cloud.google.com/gke-tpu-accelerator, operator: Exists}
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
