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

{{/* As JSON, and empty for any. The values that --reuse-values takes from an earlier chart lack the key. */}}
{{- define "polydra.architectures" -}}
{{- empty .Values.image.architecture | ternary (.Values.image.architectures | default list) list | toJson -}}
{{- end -}}

{{/* Takes the context and the user's affinity, and gives the pod's field of that name, as JSON. */}}
{{- define "polydra.affinity" -}}
{{- $affinity := deepCopy (last . | default dict) -}}
{{- with include "polydra.architectures" (first .) | fromJsonArray -}}
  {{- $needed := dict "key" "kubernetes.io/arch" "operator" "In" "values" . -}}
  {{- $ofNodes := $affinity.nodeAffinity | default dict -}}
  {{- $terms := ($ofNodes.requiredDuringSchedulingIgnoredDuringExecution | default dict).nodeSelectorTerms -}}
  {{- /* A node needs to meet only one term. An empty term selects no node, and must stay so. */ -}}
  {{- range $terms -}}
    {{- if or .matchExpressions .matchFields -}}
      {{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $needed) -}}
    {{- end -}}
  {{- end -}}
  {{- $terms = $terms | default (list (dict "matchExpressions" (list $needed))) -}}
  {{- $_ := set $ofNodes "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) -}}
  {{- $_ := set $affinity "nodeAffinity" $ofNodes -}}
{{- end -}}
{{- dict "affinity" $affinity | toJson -}}
{{- end -}}
