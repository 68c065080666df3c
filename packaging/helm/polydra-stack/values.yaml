# docs/stack.md explains these. Each key takes all the values of the chart that it is named after.

polydra:
  controller:
    enabled: true
  hostPaths:
    # Not `auto`, which asks the cluster for an API that this release has yet to install.
    features: /etc/kubernetes/node-feature-discovery/features.d

node-feature-discovery:
  # False if the cluster has one already.
  enabled: true
  master:
    config:
      # The namespaces of the agents' labels. Listed here, they pass even if you set denyLabelNs.
      extraLabelNs:
        - polydra.dev
        - fake.polydra.dev
        - tpu.google.com
        - cloud.google.com
        - tenstorrent.com
        - furiosa.ai
        - nvidia.com
        - amd.com
        - beta.amd.com
  worker:
    # Accelerator nodes are usually tainted, and the worker tolerates nothing by default.
    tolerations:
      - operator: Exists
    # If you narrow core.featureSources or core.labelSources, keep pci, and local for the agents' labels.
    config:
      sources:
        pci:
          # These defaults make labels such as pci-1200_1e52.present and pci-0302_10de.present, which
          # the example AcceleratorConfigs select. Any other fields would rename them.
          deviceClassWhitelist: ["03", "0b40", "12"]
          deviceLabelFields: [class, vendor]

jobset:
  # False if the cluster has it already.
  enabled: true
