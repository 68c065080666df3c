{{- /* Kubernetes always lets a pod's own node in, so probes need no rule. A rule whose `from` is empty
would let everyone in. */}}
{{- if include "polydra.hardened" . }}
{{- $scrapers := include "polydra.scrapers" . | fromJsonArray }}
{{- $controller := .Values.controller }}
{{- $rules := dict "agent" list "controller" list }}
{{- if $scrapers }}
  {{- /* An agent has one port, whose number an AcceleratorConfig may change. */}}
  {{- $_ := set $rules "agent" (list (dict "from" $scrapers)) }}
  {{- $_ := set $rules "controller" (list (dict "from" $scrapers "ports" (list (dict "protocol" "TCP" "port" (int $controller.metricsPort))))) }}
{{- end }}
{{- if include "polydra.anyWebhook" . }}
  {{- $webhook := dict "ports" (list (dict "protocol" "TCP" "port" (int $controller.wiring.port))) }}
  {{- with .Values.hardened.webhookCallers }}{{ $_ := set $webhook "from" . }}{{ end }}
  {{- $_ := set $rules "controller" (append $rules.controller $webhook) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "polydra.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "polydra.agentSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $rules.agent }}
  ingress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if $controller.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "polydra.controllerName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.controllerLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "polydra.controllerSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $rules.controller }}
  ingress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
