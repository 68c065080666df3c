{{/* Takes the context and an image, and gives the image in global.imageRegistry, if there is one. */}}
{{- define "polydra.inRegistry" -}}
{{- with ((first .).Values.global | default dict).imageRegistry -}}
  {{- $registry := printf "%s/" (trimSuffix "/" .) -}}
  {{- /* As for a runtime, the first part is a registry only if it looks like a host. */ -}}
  {{- $path := regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" (last $) "" -}}
  {{- hasPrefix $registry (last $) | ternary (last $) (print $registry $path) -}}
{{- else -}}
  {{- last . -}}
{{- end -}}
{{- end -}}

{{- define "polydra.image" -}}
{{- include "polydra.inRegistry" (list . .Values.image.repository) }}:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end -}}

{{/* The pod's field of that name, as JSON. Parent charts list names, or objects with a name. */}}
{{- define "polydra.imagePullSecrets" -}}
{{- $secrets := list -}}
{{- range concat ((.Values.global | default dict).imagePullSecrets | default list) (.Values.imagePullSecrets | default list) -}}
  {{- $secrets = append $secrets (kindIs "string" . | ternary (dict "name" .) .) -}}
{{- end -}}
{{- dict "imagePullSecrets" (uniq $secrets) | toJson -}}
{{- end -}}

{{/* Takes the context and the user's nodeSelector, and adds what the image needs of a node. */}}
{{- define "polydra.nodeSelector" -}}
{{- $needed := dict "kubernetes.io/os" "linux" -}}
{{- with (first .).Values.image.architecture }}{{ $_ := set $needed "kubernetes.io/arch" . }}{{ end -}}
{{- mergeOverwrite $needed (last . | default dict) | toYaml -}}
{{- end -}}
