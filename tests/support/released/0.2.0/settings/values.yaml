# Sets the values that 0.1.0 had; names/chart-values.txt lists all.
# Each word that starts with "set-" must show in what Helm renders.
global: {}
image: {repository: example.com/set-repository, tag: set-tag, pullPolicy: Always}
imagePullSecrets: [{name: set-pull-secret}]
nameOverride: set-name
fullnameOverride: set-fullname
mode: dra
backends:
  tpu:
    enabled: true
    driver_name: set-tpu.example.com
    tune_network: true
    allow_unsafe_interrupts: false
    log_dir: /var/log/set-tpu-logs
    env_file: /etc/tpu/tpu-env
  tt: {enabled: true, driver_name: set-tt.example.com, reset: on-request}
  furiosa: {enabled: true, driver_name: set-furiosa.example.com}
  fake: {enabled: true, driver_name: set-fake.example.com, chips: 2, control_dir: /run/set-control}
config:
  on_unhealthy: evict
  log: {level: debug, format: json}
  kubernetes: {api_qps: 5, api_burst: 7}
  metrics: {interval_seconds: 30}
  timeouts: {call_seconds: 20, prepare_seconds: 40, unknown_seconds: 20}
backendImages:
  - {name: set-acme, image: example.com/set-backend, path: /opt/set-path, pullPolicy: Never}
deviceClasses:
  create: true
  extendedResources: true
  extra:
    - name: set-class.example.com
      driver: set-driver.example.com
      selector: device.driver != "set-selector"
      extendedResourceName: example.com/set-resource
hostPaths:
  kubelet: /var/lib/set-kubelet
  state: /var/lib/set-state
  cdi: /var/run/set-cdi
  backends: /opt/set-host-backends
  features: /etc/set-features
  root: /srv/set-root
serviceAccount: {create: true, name: set-agent-account, annotations: {a: set-account-annotation}}
rbac: {create: true, readPods: false, writeClaimStatus: false}
admissionPolicy: {create: true}
metrics:
  address: "::"
  port: 9999
  service: {enabled: true, annotations: {a: set-service-annotation}}
  podMonitor: {enabled: true, labels: {a: set-monitor-label}, interval: 1m}
kubeletPlugin:
  enabled: true
  priorityClassName: set-agent-priority
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  hostNetwork: true
  podAnnotations: {a: set-agent-annotation}
  podLabels: {a: set-agent-label}
  podSecurityContext: {seLinuxOptions: {type: set-pod-context}}
  nodeSelector: {a: set-agent-nodes}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: set-agent-affinity}]
  tolerations: [{key: set-agent-toleration, operator: Exists}]
  volumes: [{name: extra, hostPath: {path: /opt/set-volume}}]
  tpu:
    accelerator: set-accelerator
    chipCount: 4
    topology: set-topology
    iciResiliency: false
    envFilePath: /etc/tpu/tpu-env
  kubeletRegistrarDirectoryPath: /var/lib/set-registrar
  kubeletPluginsDirectoryPath: /var/lib/set-plugins
  containers:
    init:
      securityContext: {seLinuxOptions: {type: set-init-context}}
      resources: {limits: {example.com/set-init-resource: 1}}
    plugin:
      securityContext: {seLinuxOptions: {type: set-agent-context}}
      resources: {limits: {example.com/set-agent-resource: 1}}
      env: [{name: A, value: set-agent-variable}]
      volumeMounts: [{name: extra, mountPath: /opt/set-mount}]
    networkOptimizer: {enabled: true, image: example.com/set-optimizer}
    logCollector: {enabled: true, image: example.com/set-collector}
    vbarControlAgent: {enabled: true, image: example.com/set-vbar}
controller:
  enabled: true
  replicas: 3
  installCRD: true
  log: {level: debug, format: json}
  election: {lease_seconds: 30}
  eviction: {enabled: true}
  configs: {enabled: true}
  rollouts: {enabled: true}
  wiring:
    enabled: true
    certificate_seconds: 86400
    port: 9997
    profiles: {own: {env: [{name: A, value: set-profile}]}}
    namespaceSelector: {matchLabels: {a: set-wired-namespaces}}
  node_pools: {enabled: true, namespaces: [set-pool-namespace], zone: set-zone}
  metricsPort: 9998
  serviceAccount:
    create: true
    name: set-controller-account
    annotations: {a: set-identity-annotation}
  priorityClassName: set-controller-priority
  podAnnotations: {a: set-controller-annotation}
  podLabels: {a: set-controller-label}
  nodeSelector: {a: set-controller-nodes}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: set-controller-affinity}]
  tolerations: [{key: set-controller-toleration, operator: Exists}]
  resources: {limits: {example.com/set-controller-resource: 1}}
  env: [{name: A, value: set-controller-variable}]
  envFrom: [{configMapRef: {name: set-controller-map}}]
