{{/* Takes the capabilities to keep, whether to be privileged, and the user's securityContext. */}}
{{- define "polydra.securityContext" -}}
{{- $context := dict "runAsUser" 0 "runAsGroup" 0 "readOnlyRootFilesystem" true -}}
{{- if dig "privileged" .privileged (.given | default dict) -}}
  {{- $_ := set $context "privileged" true -}}
{{- else -}}
  {{- $capabilities := dict "drop" (list "ALL") -}}
  {{- with .capabilities }}{{ $_ := set $capabilities "add" . }}{{ end -}}
  {{- $_ := set $context "capabilities" $capabilities -}}
  {{- $_ := set $context "allowPrivilegeEscalation" false -}}
  {{- $_ := set $context "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- end -}}
{{- toYaml (mergeOverwrite $context (.given | default dict)) -}}
{{- end -}}

{{- define "polydra.agentSecurityContext" -}}
{{- $plan := include "polydra.plan" . | fromJson -}}
{{- /* To remove what pods of any user have left in their TPU log directories. */ -}}
{{- $capabilities := $plan.backends.tpu.enabled | ternary (list "DAC_OVERRIDE" "FOWNER") list -}}
{{- /* Only a privileged container may open a device node that it was not allocated. */ -}}
{{- include "polydra.securityContext" (dict "capabilities" $capabilities "privileged" $plan.resetsChips "given" .Values.kubeletPlugin.containers.plugin.securityContext) -}}
{{- end -}}

{{/* Not empty if the release, or its controller, makes pods with host paths. */}}
{{- define "polydra.needsNodeAccess" -}}
{{- $controller := .Values.controller -}}
{{- if or .Values.kubeletPlugin.enabled (and $controller.enabled (or $controller.configs.enabled $controller.rollouts.enabled)) }}true{{ end -}}
{{- end -}}

{{/* The Pod Security level in the namespace's label, "unlabelled", or nothing if it does not matter. */}}
{{- define "polydra.podSecurityLevel" -}}
{{- if and (include "polydra.needsNodeAccess" .) (dig "check" true (.Values.podSecurity | default dict)) -}}
  {{- lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "unlabelled" -}}
{{- end -}}
{{- end -}}

{{- define "polydra.podSecurityFix" -}}
kubectl label --overwrite namespace {{ .Release.Namespace }} pod-security.kubernetes.io/enforce=privileged
{{- end -}}
