{{- define "polydra.name" -}}
{{- .Values.nameOverride | default .Chart.Name -}}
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

{{- define "polydra.image" -}}
{{- .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end -}}

{{- define "polydra.agentSelector" -}}
app.kubernetes.io/name: {{ include "polydra.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: agent
{{- end -}}

{{- define "polydra.agentLabels" -}}
{{ include "polydra.agentSelector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}
