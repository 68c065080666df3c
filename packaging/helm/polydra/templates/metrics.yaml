{{- $port := int .Values.metrics.port }}
{{- if .Values.metrics.service.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "polydra.fullname" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
  annotations:
    {{- $scrape := dict "prometheus.io/scrape" (include "polydra.scrapedByAnnotation" .) "prometheus.io/port" (toString $port) }}
    {{- mergeOverwrite $scrape (.Values.metrics.service.annotations | default dict) | toYaml | nindent 4 }}
spec:
  # Each agent reports on its own node, and an unready agent's metrics matter most.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "polydra.agentSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $port }}, targetPort: {{ $port }}}
{{- end }}
{{- /* A Service cannot stop being headless, so one with an address is a second Service. */}}
{{- $service := .Values.metrics.service }}
{{- if and $service.enabled $service.type }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "polydra.fullname" . }}-exporter
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
  annotations: {{ omit ($service.annotations | default dict) "prometheus.io/scrape" | toJson }}
spec:
  type: {{ $service.type }}
  {{- if ne $service.type "ClusterIP" }}
  # Otherwise a scrape of one node could be answered by another node's agent.
  externalTrafficPolicy: Local
  {{- end }}
  publishNotReadyAddresses: true
  selector: {{- include "polydra.agentSelector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ $service.port | default $port | int }}
      targetPort: {{ $port }}
      {{- if and $service.nodePort (ne $service.type "ClusterIP") }}
      nodePort: {{ int $service.nodePort }}
      {{- end }}
{{- end }}
{{- if .Values.metrics.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "polydra.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "polydra.labelsWith" (list . .Values.metrics.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "polydra.agentSelector" . | nindent 6 }}
  podMetricsEndpoints:
    - interval: {{ .Values.metrics.podMonitor.interval }}
      {{- if include "polydra.hardened" . }}
      {{- include "polydra.scrapeCredentials" . | nindent 6 }}
      {{- end }}
      # The namespace, pod and container of an allocation are the holder's, not the agent's.
      honorLabels: true
      # The container declares no port, so its address is put together here.
      relabelings:
        - {action: keep, sourceLabels: [__meta_kubernetes_pod_container_name], regex: agent}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_ip]
          regex: ([^:]+)
          replacement: $1:{{ $port }}
          targetLabel: __address__
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_ip]
          regex: (.*:.*)
          replacement: "[$1]:{{ $port }}"
          targetLabel: __address__
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
