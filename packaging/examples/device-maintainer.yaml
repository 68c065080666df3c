# Lets the group device-maintainers run kubectl polydra cordon, drain, reset and uncordon.
# Whoever may patch Nodes can also relabel, taint and cordon them, so this is not for tenants.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: polydra-device-maintainer
rules:
  # A request is an annotation on the Node. Listing only serves to suggest a name after a typo.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list]
  # The rest is for drain. With the lists of pods and claims, reset does not wait for a device that a pod holds.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list]
  # This only serves to name the budget that keeps a pod.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: polydra-device-maintainer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: polydra-device-maintainer}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: device-maintainers}
---
# The agent's answers are Events in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: polydra-device-maintainer
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: polydra-device-maintainer
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: polydra-device-maintainer}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: device-maintainers}
