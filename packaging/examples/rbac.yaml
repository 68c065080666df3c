# Every RBAC permission that the agent uses. The chart also confines each agent to its own node.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: polydra
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: polydra
rules:
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The rest is optional. For events on pods, and for the metrics that TPU workloads serve:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # To see a request of `kubectl polydra` at once, and not at the next poll of the Node:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # For `polydra doctor`, to tell why a pod stays Pending:
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules]
    verbs: [list]
  # For a claim's status.devices. Kubernetes asks for the second rule from 1.36, and then also for a
  # token that is bound to the node, as a pod's is. Other credentials need arbitrary-node verbs.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status]
    verbs: [patch, update]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/driver]
    verbs: ["associated-node:patch", "associated-node:update"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: polydra
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: polydra
subjects:
  - kind: ServiceAccount
    name: polydra
    namespace: kube-system
