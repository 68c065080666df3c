# Privileged agents on the nodes that have NVIDIA or AMD GPUs, and on no others. Install the chart with
# controller.enabled=true and kubeletPlugin.enabled=false. docs/node-labels.md explains the labels.
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: nvidia-gpus
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: feature.node.kubernetes.io/pci-0302_10de.present, operator: Exists}]
          - matchExpressions: [{key: feature.node.kubernetes.io/pci-0300_10de.present, operator: Exists}]
  backends:
    nvidia: {enabled: true}
    tpu: {enabled: false}
    tt: {enabled: false}
    furiosa: {enabled: false}
---
apiVersion: polydra.dev/v1alpha1
kind: AcceleratorConfig
metadata:
  name: amd-gpus
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: feature.node.kubernetes.io/pci-1200_1002.present, operator: Exists}]
          - matchExpressions: [{key: feature.node.kubernetes.io/pci-0380_1002.present, operator: Exists}]
  backends:
    amd: {enabled: true}
    tpu: {enabled: false}
    tt: {enabled: false}
    furiosa: {enabled: false}
