# All that the agent asks of the API server.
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
