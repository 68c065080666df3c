# Each job's RBAC permissions: in the whole cluster, and in the release's namespace alone.
always:
  cluster:
    - {apiGroups: [""], resources: [events], verbs: [create, get, patch]}
  namespace:
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, update]}
eviction:
  cluster:
    - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
    - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
    - apiGroups: [resource.k8s.io]
      resources: [resourceclaims, resourceslices, devicetaintrules, deviceclasses]
      verbs: [get, list, watch]
configs:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
    - {apiGroups: [polydra.dev], resources: [acceleratorconfigs], verbs: [list, watch]}
    - {apiGroups: [polydra.dev], resources: [acceleratorconfigs/status], verbs: [patch]}
    - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch, create, patch, delete]}
  namespace:
    - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch, create, patch, delete]}
rollouts:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
    - {apiGroups: [""], resources: [pods], verbs: [list]}
    - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
    - {apiGroups: [polydra.dev], resources: [acceleratorconfigs], verbs: [get, list, watch]}
    - {apiGroups: [polydra.dev], resources: [acceleratorconfigs/status], verbs: [patch]}
    - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch]}
    - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
  namespace:
    - {apiGroups: [""], resources: [pods], verbs: [watch]}
    - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
    - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create]}
    - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [create]}
node_labels:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
    - {apiGroups: [polydra.dev], resources: [nodefeaturereports], verbs: [list, watch]}
node_condition:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
    - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
    - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
repair:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
    - {apiGroups: [""], resources: [pods], verbs: [list]}
    - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
    - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch]}
    - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
wiring:
  cluster:
    - {apiGroups: [batch], resources: [jobs], verbs: [get]}
    - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get]}
    - {apiGroups: [apps], resources: [statefulsets], verbs: [get]}
    - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get]}
    - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get]}
    - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates, deviceclasses], verbs: [get]}
tpu_limits:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
    - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch]}
    - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [get, create]}
node_pools:
  cluster:
    - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [nodes], verbs: [list]}
    - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
    - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch]}
    - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get]}
    - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list]}
