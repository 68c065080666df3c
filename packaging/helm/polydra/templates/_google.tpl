{{/* Google's containers for TPU nodes, started as the chart of its own driver starts them. */}}

{{- define "polydra.networkOptimizer" -}}
- name: tpu-network-optimizer
  image: {{ .image | quote }}
  command: [/tpu_network_optimizer.sh]
  securityContext: {privileged: true}
  volumeMounts:
    - {name: optimizer-sys, mountPath: /sys}
    - {name: optimizer-proc, mountPath: /proc}
{{- end -}}

{{- define "polydra.logCollector" -}}
- name: tpu-log-collector
  image: {{ .Values.kubeletPlugin.containers.logCollector.image | quote }}
  command:
    - /bin/sh
    - -c
    - |
      {{- .Files.Get "files/collect-tpu-logs.sh" | trim | nindent 6 }}
  securityContext:
    {{- include "polydra.securityContext" (dict "given" (dict "runAsUser" 1000 "runAsGroup" 1000)) | nindent 4 }}
  resources:
    requests: {cpu: 20m, memory: 20Mi}
    limits: {memory: 64Mi}
  volumeMounts:
    - {name: tpu-logs, mountPath: /tmp/tpu_logs, readOnly: true}
{{- end -}}

{{- define "polydra.vbarControlAgent" -}}
- name: vbar-control-agent
  image: {{ .image | quote }}
  command: [vbar_control_agent_files/bin/vbar_control_agent]
  args: [--logtostderr, --census_enabled=false, --gid=, --uid=, --chroot=]
  env:
    - {name: TPU_SKIP_MDS_QUERY, value: "true"}
    - {name: TPU_ON_GKE, value: "true"}
  securityContext: {privileged: true, readOnlyRootFilesystem: true}
  resources:
    requests: {cpu: 10m, memory: 150Mi}
    limits: {memory: 150Mi}
{{- end -}}
