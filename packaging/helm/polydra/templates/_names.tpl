{{- define "polydra.name" -}}
{{- /* A parent chart's alias replaces the chart's name, and may be in camel case. */ -}}
{{- .Values.nameOverride | default (.Chart.Name | lower | replace "_" "-") -}}
{{- end -}}

{{/* Short enough for a suffix within a Service's 63 characters. */}}
{{- define "polydra.fullname" -}}
{{- $name := include "polydra.name" . -}}
{{- $usual := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $usual | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "polydra.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "polydra.fullname" .) -}}
{{- end -}}

{{- define "polydra.agentSelector" -}}
app.kubernetes.io/name: {{ include "polydra.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: agent
{{- end -}}

{{- define "polydra.ownLabels" -}}
{{ include "polydra.agentSelector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "polydra.agentLabels" -}}
{{- include "polydra.labelsWith" (list . dict) -}}
{{- end -}}

{{/* Takes the context and one object's further labels, which win over the common ones. */}}
{{- define "polydra.labelsWith" -}}
{{- $values := (first .).Values -}}
{{- $global := ($values.global | default dict).commonLabels | default dict -}}
{{- $own := include "polydra.ownLabels" (first .) | fromYaml -}}
{{- mergeOverwrite dict $global ($values.commonLabels | default dict) (last . | default dict) $own | toYaml -}}
{{- end -}}
