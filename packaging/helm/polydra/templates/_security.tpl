{{/* Takes the chart's Files, the capabilities to keep, whether to be privileged, and the user's
securityContext. */}}
{{- define "polydra.securityContext" -}}
{{- $fixed := (.files.Get "files/agent-pod.yaml" | fromYaml).securityContext -}}
{{- $context := $fixed.common -}}
{{- if dig "privileged" .privileged (.given | default dict) -}}
  {{- $_ := set $context "privileged" true -}}
{{- else -}}
  {{- with .capabilities }}{{ $_ := set $fixed.unprivileged.capabilities "add" . }}{{ end -}}
  {{- $_ := mergeOverwrite $context $fixed.unprivileged -}}
{{- end -}}
{{- toYaml (mergeOverwrite $context (.given | default dict)) -}}
{{- end -}}

{{- define "polydra.agentSecurityContext" -}}
{{- $plan := include "polydra.plan" . | fromJson -}}
{{- /* The agent needs these to remove what pods of any user have left in their TPU log directories. */ -}}
{{- $capabilities := $plan.backends.tpu.enabled | ternary (list "DAC_OVERRIDE" "FOWNER") list -}}
{{- /* Only a privileged container may open a device node that it was not allocated. */ -}}
{{- include "polydra.securityContext" (dict "files" $.Files "capabilities" $capabilities "privileged" (or $plan.resetsChips (not (empty $plan.gpus))) "given" .Values.kubeletPlugin.containers.plugin.securityContext) -}}
{{- end -}}

{{/* Not empty if the release, or its controller, makes pods with host paths. */}}
{{- define "polydra.needsNodeAccess" -}}
{{- $controller := .Values.controller -}}
{{- if or .Values.kubeletPlugin.enabled (and $controller.enabled (or $controller.configs.enabled $controller.rollouts.enabled)) (include "polydra.labelsNodes" .) }}true{{ end -}}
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
