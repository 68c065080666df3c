{{- $controller := .Values.controller }}
{{- if $controller.enabled }}
{{- $name := include "polydra.controllerName" . }}
{{- if $controller.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "polydra.controllerAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.controllerLabels" . | nindent 4 }}
  {{- with $controller.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- range $scope, $kind := .Values.rbac.create | ternary (dict "cluster" "ClusterRole" "namespace" "Role") dict }}
{{- $metadata := dict "name" $name "labels" (include "polydra.controllerLabels" $ | fromYaml) }}
{{- if eq $scope "namespace" }}{{ $_ := set $metadata "namespace" $.Release.Namespace }}{{ end }}
{{- $rules := list }}
{{- range $job, $permissions := $.Files.Get "files/controller-permissions.yaml" | fromYaml }}
  {{- $on := eq $job "tpu_limits" | ternary (include "polydra.convertsTpuLimits" $) (dig $job "enabled" (not (has $job (list "node_labels" "repair"))) $controller) }}
  {{- if $on }}{{ $rules = concat $rules (get $permissions $scope | default list) }}{{ end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- uniq $rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "polydra.controllerAccount" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
