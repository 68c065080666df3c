# docs/helm.md explains these, and values.schema.json checks them.

# For a parent chart's `condition: polydra.enabled`. Of its `global`, this chart reads imageRegistry,
# imagePullSecrets and commonLabels.
enabled: true

# No image is published. `make release` and `make image-build` each make one.
image:
  repository: localhost/polydra
  # By default the chart's appVersion. May end in @sha256:...
  tag: ""
  pullPolicy: IfNotPresent
  # The pods keep off nodes of any other architecture. A release's image has these two, and one from
  # `make image-build` has only one. [] allows every node.
  architectures: [amd64, arm64]
  # The same for one architecture, such as amd64. If it is set, the list is ignored.
  architecture: ""
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""
# On every object and pod, and in no selector.
commonLabels: {}

podSecurity:
  # Refuses a namespace whose Pod Security label would keep the agents from starting.
  check: true
openshift:
  # Makes SecurityContextConstraints for the agents, and lets the controller use nonroot-v2.
  securityContextConstraints: false

# TLS and tokens on the metrics ports, NetworkPolicies, and agents without the host's network, writable
# kernel settings or the permission to read pods. docs/security.md says what each costs.
hardened:
  enabled: false
  # A Secret with tls.crt, tls.key and ca.crt, such as cert-manager's. By default the chart makes one,
  # which `helm template` does anew each time.
  certificateSecret: ""
  # NetworkPolicy peers that may reach the metrics ports. [] for none.
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # NetworkPolicy peers that may reach the webhooks, which must include the API server. [] for anyone.
  webhookCallers: []

# dra, or device-plugin for a cluster without DRA.
mode: dra

# Each is the table [backends.NAME] of the agent's configuration, with the same keys. The pod's
# privileges and mounts, and the DeviceClasses, follow from them.
backends:
  tpu:
    enabled: true
  tt:
    enabled: true
  furiosa:
    enabled: true
  # These two are off unless they have `enabled: true`, which makes the agent's container privileged.
  nvidia: {}
  amd: {}
  fake:
    chips: 0

# The agent's general keys, other than paths and the others that this chart sets.
config:
  on_unhealthy: taint
  log:
    level: info
    format: text

# Backends that vendors ship as images. Each image needs a `cp`. One that is named nvidia or amd
# takes that backend's place, and gets none of its privileges or classes.
#   - name: acme
#     image: registry.example.com/acme/backend:1.0
#     path: /usr/lib/dra-backends  # The default
backendImages: []

deviceClasses:
  create: true
  # Lets pods ask for google.com/tpu and the like in their resource limits.
  extendedResources: true
  #   - name: acme.example.com
  #     driver: acme.example.com
  #     selector: device.attributes["acme.example.com"].unit == "card"  # Optional
  #     extendedResourceName: example.com/acme  # Optional
  extra: []

# Directories of the node.
hostPaths:
  # The kubelet's --root-dir. By default /var/lib/kubelet, or the directory that holds
  # kubeletPlugin.kubeletPluginsDirectoryPath if that ends in /plugins.
  kubelet: ""
  state: /var/lib/polydra
  cdi: /var/run/cdi
  # More backends, picked up as they appear. "" for none.
  backends: /usr/lib/dra-backends
  # Where Node Feature Discovery reads labels. "" for none; auto for its usual directory, unless the
  # cluster is seen not to have it.
  features: auto
  # Holds dev, sys, proc, etc and NVIDIA's driver. Another directory can hold a simulated machine.
  root: /
  # True mounts /etc/tpu and /tmp/tpu_logs, and so makes them on every node. Otherwise tpu-env is
  # copied when the pod starts, and the agent has the node's /tmp.
  createTpuDirectories: false

serviceAccount:
  create: true
  name: ""
  annotations: {}

rbac:
  create: true
  # Lets the agents read any pod, to put events on it and to reach its TPU metrics. Has no effect
  # with hardened.enabled.
  readPods: true
  # Lets the agents describe prepared devices in a claim's status.
  writeClaimStatus: true

# Confines each agent to its own node's ResourceSlices and claim status, and keeps new claims off a
# node during its rollout.
admissionPolicy:
  create: true
  # Also refuses pods whose google.com/tpu limits no host can give.
  tpuLimits: true

# Also serves the status page.
metrics:
  # "::" in an IPv6 cluster.
  address: 0.0.0.0
  port: 9477
  service:
    enabled: true
    annotations: {}
    # ClusterIP, NodePort or LoadBalancer adds a Service of that type beside the headless one, with
    # this port (by default the agents') and nodePort (by default any).
    type: ""
    port: 0
    nodePort: 0
  # Needs the Prometheus Operator.
  podMonitor:
    enabled: false
    labels: {}
    interval: 30s

# Every key that the chart of Google's TPU driver has here means the same.
kubeletPlugin:
  # False leaves the agents and their DeviceClasses to AcceleratorConfigs.
  enabled: true
  priorityClassName: system-node-critical
  # By default agents are replaced in place, on a tenth of the nodes at a time. An overlap, which
  # can preempt a pod, is {rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}.
  updateStrategy: {}
  # By default, only if the TPU backend tunes the network or a Google container needs it.
  hostNetwork: null
  podAnnotations: {}
  podLabels: {}
  podSecurityContext: {}
  nodeSelector: {}
  affinity: {}
  # Accelerator nodes are usually tainted, and pods with claims cannot end without their agent.
  tolerations:
    - operator: Exists
  # For what an extra backend needs, with containers.plugin.volumeMounts.
  volumes: []
  # Other names for keys of backends.tpu. They hold for every node.
  tpu:
    accelerator: ""
    chipCount: ""
    topology: ""
    iciResiliency: ""
    envFilePath: /etc/tpu/tpu-env
  # By default plugins_registry and plugins, in hostPaths.kubelet.
  kubeletRegistrarDirectoryPath: ""
  kubeletPluginsDirectoryPath: ""
  containers:
    # The init containers that copy tpu-env and the backendImages.
    init:
      securityContext: {}
      resources:
        requests: {cpu: "0", memory: "0"}
    plugin:
      # Overrides fields of the securityContext that the backends need.
      securityContext: {}
      resources:
        # With larger requests, the agent preempts a pod wherever a node lacks the room.
        requests: {cpu: "0", memory: "0"}
        limits: {memory: 512Mi}
      # Values may refer to $(NODE_NAME) and $(NODE_IP).
      env: []
      volumeMounts: []
    # Google's own, for TPU nodes on Google Cloud.
    networkOptimizer:
      enabled: false
      image: gcr.io/gke-release/tpu_network_optimizer:tpu_network_optimizer_20250625.00_p0@sha256:0404b7f8ce86b25284a844ee4935c8927cd2572c1d6b07d1d2bd944f215fb80d
    logCollector:
      enabled: false
      image: gcr.io/gke-release/gke-distroless/bash:gke_distroless_20250807.00_p0@sha256:4de2c75a1f363c26c4f74bdd702d313410267c464a059b4fa32ac5d4cf10aba9
    vbarControlAgent:
      enabled: false
      image: gcr.io/gke-release/vbar_control_agent@sha256:631a35b6cc0638b3eed328ccea240199043dcfe4bed69c7cfc3d98752faa23fb

# Google's vbar control agent, which TPU v6e and later need, in a DaemonSet of its own. Its image is
# that of kubeletPlugin.containers.vbarControlAgent.
vbarAgent:
  # auto runs it on GKE, unless the release is hardened or the agents' pods have that container.
  enabled: auto
  # By default, the nodes whose labels show TPUs that Polydra serves.
  nodeSelector: {}

# Optional jobs for the whole cluster; docs/controller.md explains them. The agent never needs it.
controller:
  enabled: false
  # One replica is the leader, and the others stand by.
  replicas: 2
  # False if something else installs files/acceleratorconfigs.yaml and files/nodefeaturereports.yaml.
  installCRD: true

  # These are the tables of the controller's own configuration, with the same keys.
  log:
    level: info
    format: text
  election:
    lease_seconds: 15
  # Evicts pods that got a tainted device by an extended resource.
  eviction:
    enabled: true
  # Runs agents as each AcceleratorConfig says. Turn kubeletPlugin off, or keep it off their nodes.
  configs:
    enabled: true
  # Installs the kernel drivers and firmware that AcceleratorConfigs declare.
  rollouts:
    enabled: true
  # Applies the agents' node labels, and those for accelerators on the PCI bus, in a cluster without
  # Node Feature Discovery. It adds a small DaemonSet.
  node_labels:
    enabled: false
  # Names a node's unhealthy devices in its condition AcceleratorsUnhealthy.
  node_condition:
    enabled: true
  # Cordons, drains, resets, checks and returns chips that turn unhealthy, which evicts their pods
  # (docs/maintenance.md).
  repair:
    enabled: false
    max_concurrent: 1
    max_failed: 10
    unhealthy_seconds: 120
    drain_seconds: 1800
    step_seconds: 600
    healthy_seconds: 300
    relapse_seconds: 86400
  # Gives ranks and host names to the pods of multi-host jobs that are labelled polydra.dev/wiring
  # (docs/wiring.md).
  wiring:
    enabled: true
    certificate_seconds: 7776000
    port: 9443
    # By name; mpi, torch and tpu replace the shipped ones. For example:
    #   jax:
    #     env:
    #       - {name: JAX_COORDINATOR_ADDRESS, value: "${coordinator}:1234"}
    profiles: {}
    # Labelled pods of other namespaces are admitted as they are.
    namespaceSelector: {}
  # Turns a pod's google.com/tpu limits into a claim for chips that work together (docs/tpu-limits.md).
  # Its webhook shares wiring's port and certificate.
  tpu_limits:
    # By default on in dra mode, unless both wiring and rbac.create are off.
    # enabled: true
    # Pods of other namespaces keep their limits.
    namespaceSelector: {}
  # Makes and deletes TPU node pools on GKE, which costs money. docs/node-pools.md has its other keys.
  node_pools:
    enabled: false
    namespaces: []

  metricsPort: 9478
  serviceAccount:
    create: true
    name: ""
    annotations: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  resources:
    # With larger requests, an upgrade on a full cluster can lose its room to a pending pod.
    requests: {cpu: "0", memory: "0"}
    limits: {memory: 1Gi}
  env: []
  envFrom: []
