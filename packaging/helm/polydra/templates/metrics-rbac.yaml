{{- if include "polydra.hardened" . }}
{{- $name := include "polydra.fullname" . }}
{{- $labels := include "polydra.agentLabels" . }}
{{- $scraper := include "polydra.scraperName" . }}
{{- $bindings := dict "metrics-auth" (list (include "polydra.serviceAccount" .)) }}
{{- if .Values.controller.enabled }}
  {{- $_ := set $bindings "metrics-auth" (append (get $bindings "metrics-auth") (include "polydra.controllerAccount" .)) }}
{{- end }}
{{- if .Values.metrics.podMonitor.enabled }}
{{- $_ := set $bindings "metrics-reader" (list $scraper) }}
{{- /* Every node is sent this token, so its account must have no other permission. */}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $scraper }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
automountServiceAccountToken: false
---
# Kubernetes fills in the token. A PodMonitor can take one only from a Secret.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $scraper }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ $scraper }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-auth
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
  labels: {{- $labels | nindent 4 }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
{{- range $role, $accounts := $bindings }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ $role }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-{{ $role }}}
subjects:
  {{- range $accounts }}
  - {kind: ServiceAccount, name: {{ quote . }}, namespace: {{ $.Release.Namespace | quote }}}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
