apiVersion: v2
name: polydra-stack
description: Polydra with its controller, Node Feature Discovery and JobSet, as one release
type: application
# `make chart-push` gives this chart the version of the chart polydra.
version: 0.0.0
keywords: [dra, accelerator, tpu, tenstorrent, furiosa, gpu, nvidia, amd]
dependencies:
  - name: polydra
    version: "*"
    repository: file://../polydra
  - name: node-feature-discovery
    version: 0.18.3
    repository: oci://registry.k8s.io/nfd/charts
    condition: node-feature-discovery.enabled
  - name: jobset
    version: 0.12.0
    repository: oci://registry.k8s.io/jobset/charts
    condition: jobset.enabled
