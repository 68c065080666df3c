{{- /* Google's vbar control agent, without which libtpu does not start on v6e and later. It has a
DaemonSet of its own, so that it serves the agents of AcceleratorConfigs too, and outlasts their upgrades.
As under GKE's device plugin, it runs on the nodes of every TPU generation. */}}
{{- if include "polydra.runsVbarAgent" . }}
{{- $component := dict "app.kubernetes.io/component" "vbar-agent" }}
{{- $labels := include "polydra.agentLabels" . | fromYaml | merge (deepCopy $component) }}
{{- $selector := (.Values.vbarAgent | default dict).nodeSelector }}
{{- if and .Values.kubeletPlugin.enabled .Values.kubeletPlugin.containers.vbarControlAgent.enabled (not $selector) }}
  {{- fail "vbarAgent.enabled and kubeletPlugin.containers.vbarControlAgent.enabled would run two copies on a node; turn the second off, or give vbarAgent.nodeSelector other nodes" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "polydra.fullname" . }}-vbar-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "polydra.agentSelector" . | fromYaml | merge (deepCopy $component) | toYaml | nindent 6 }}
  template:
    metadata:
      # Running jobs depend on it, so no label here may change with the chart's version.
      labels: {{- omit $labels "app.kubernetes.io/version" "helm.sh/chart" | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "polydra.serviceAccount" . }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostNetwork: true
      dnsPolicy: Default
      {{- with .Values.kubeletPlugin.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      tolerations: [{operator: Exists}]
      imagePullSecrets: {{ (include "polydra.imagePullSecrets" . | fromJson).imagePullSecrets | toJson }}
      {{- if $selector }}
      nodeSelector: {{ toJson $selector }}
      {{- else }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              # On GKE's other TPU nodes, its own device plugin runs one.
              - matchExpressions:
                  - {key: cloud.google.com/gke-tpu-dra-driver, operator: Exists}
                  - {key: cloud.google.com/gke-tpu-accelerator, operator: Exists}
              - matchExpressions:
                  - {key: cloud.google.com/gke-nodepool, operator: DoesNotExist}
                  - {key: tpu.google.com/accelerator, operator: Exists}
      {{- end }}
      containers:
        {{- include "polydra.vbarControlAgent" . | nindent 8 }}
{{- end }}
