{{- $name := include "polydra.fullname" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "polydra.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
rules:
  # The agent watches its own Node, for requests to cordon or reset a device. A hardened one polls it.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get{{ if not (include "polydra.hardened" .) }}, list, watch{{ end }}]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if and .Values.rbac.readPods (not (include "polydra.hardened" .)) }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  {{- end }}
  {{- if include "polydra.anyDra" . }}
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  # Only for `polydra doctor`, to tell why a pod stays Pending.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules]
    verbs: [list]
  {{- if .Values.rbac.writeClaimStatus }}
  # The API server refuses to patch a claim whose parameters are not compact JSON, hence update.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status]
    verbs: [patch, update]
  # Kubernetes 1.36 and later need this rule. It names no drivers, since a node may have more backends.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/driver]
    verbs: ["associated-node:patch", "associated-node:update"]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "polydra.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
