# For a node image of Kubernetes 1.34 or later, whose containerd has CDI on. These are the flags
# that docs/kubernetes.md gives for 1.34, which later releases accept too.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
featureGates:
  DRAConsumableCapacity: true
  DRADeviceTaints: true
  DRAExtendedResource: true
  DRAPartitionableDevices: true
  ResourceHealthStatus: true
# Without this API, the scheduler of 1.34 never starts once DRADeviceTaints is on.
runtimeConfig:
  resource.k8s.io/v1alpha3: "true"
nodes:
  - role: control-plane
  - role: worker
