{{- if (.Values.openshift | default dict).securityContextConstraints }}
{{- $plan := include "polydra.plan" . | fromJson }}
{{- $name := include "polydra.fullname" . }}
{{- $containers := .Values.kubeletPlugin.containers }}
{{- $agent := include "polydra.agentSecurityContext" . | fromYaml }}
{{- $init := $containers.init.securityContext | default dict }}
{{- /* An AcceleratorConfig may ask for whatever any backend needs. */}}
{{- $configs := and .Values.controller.enabled .Values.controller.configs.enabled }}
{{- $unconfined := and $configs (not $plan.hardened) }}
{{- $privileged := or $unconfined $agent.privileged $init.privileged $containers.networkOptimizer.enabled $containers.vbarControlAgent.enabled (include "polydra.runsVbarAgent" .) }}
{{- $capabilities := or $configs $plan.backends.tpu.enabled | ternary (list "DAC_OVERRIDE" "FOWNER") list }}
{{- range list $agent $init }}{{ $capabilities = concat $capabilities (dig "capabilities" "add" list .) }}{{ end }}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: {{ not (empty (or $unconfined $plan.hostNetwork (include "polydra.runsVbarAgent" .))) }}
allowHostPID: false
allowHostPorts: false
allowPrivilegedContainer: {{ not (empty $privileged) }}
allowPrivilegeEscalation: {{ not (empty (or $privileged $agent.allowPrivilegeEscalation $init.allowPrivilegeEscalation)) }}
allowedCapabilities: {{ uniq $capabilities | toJson }}
defaultAddCapabilities: []
requiredDropCapabilities: []
priority: 0
readOnlyRootFilesystem: false
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: ["*"]
volumes: [configMap, downwardAPI, emptyDir, hostPath, projected, secret]
{{- $users := list (dict "name" $name "scc" $name "account" (include "polydra.serviceAccount" .) "labels" (include "polydra.agentLabels" .)) }}
{{- if .Values.controller.enabled }}
  {{- /* The default, restricted-v2, allows only the users of the namespace's own range. */}}
  {{- $users = append $users (dict "name" (include "polydra.controllerName" .) "scc" "nonroot-v2" "account" (include "polydra.controllerAccount" .) "labels" (include "polydra.controllerLabels" .)) }}
{{- end }}
{{- if include "polydra.labelsNodes" . }}
  {{- $reporter := print $name "-reporter" }}
  {{- $users = append $users (dict "name" $reporter "scc" $name "account" $reporter "labels" (include "polydra.controllerLabels" .)) }}
{{- end }}
{{- range .Values.rbac.create | ternary $users list }}
{{- $role := printf "%s-scc" .name }}
{{- $metadata := dict "name" $role "namespace" $.Release.Namespace "labels" (fromYaml .labels) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [{{ quote .scc }}]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .account }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
