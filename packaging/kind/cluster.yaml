# For a node image of Kubernetes 1.34 or later, whose containerd has CDI on.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
featureGates:
  DRADeviceTaints: true
  DRAExtendedResource: true
  DRAPartitionableDevices: true
  ResourceHealthStatus: true
nodes:
  - role: control-plane
  - role: worker
