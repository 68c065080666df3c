{{/* Google's containers for TPU nodes, started as the chart of its own driver starts them. */}}

{{- define "polydra.networkOptimizer" -}}
- name: tpu-network-optimizer
  image: {{ include "polydra.inRegistry" (list . .Values.kubeletPlugin.containers.networkOptimizer.image) | quote }}
  command: [/tpu_network_optimizer.sh]
  securityContext: {privileged: true}
  resources:
    requests: {cpu: "0", memory: "0"}
  volumeMounts:
    - {name: optimizer-sys, mountPath: /sys}
    - {name: optimizer-proc, mountPath: /proc}
{{- end -}}

{{- define "polydra.logCollector" -}}
- name: tpu-log-collector
  image: {{ include "polydra.inRegistry" (list . .Values.kubeletPlugin.containers.logCollector.image) | quote }}
  command:
    - /bin/sh
    - -c
    - |
      {{- .Files.Get "files/collect-tpu-logs.sh" | trim | nindent 6 }}
  securityContext:
    {{- include "polydra.securityContext" (dict "files" $.Files "given" (dict "runAsUser" 1000 "runAsGroup" 1000)) | nindent 4 }}
  resources:
    requests: {cpu: "0", memory: "0"}
    limits: {memory: 64Mi}
  volumeMounts:
    - {name: tpu-logs, mountPath: {{ (include "polydra.plan" . | fromJson).sharesTmp | ternary "/tmp" "/tmp/tpu_logs" }}, readOnly: true}
{{- end -}}

{{- define "polydra.vbarControlAgent" -}}
- name: vbar-control-agent
  image: {{ include "polydra.inRegistry" (list . .Values.kubeletPlugin.containers.vbarControlAgent.image) | quote }}
  command: [vbar_control_agent_files/bin/vbar_control_agent]
  args: [--logtostderr, --census_enabled=false, --gid=, --uid=, --chroot=]
  env:
    - {name: TPU_SKIP_MDS_QUERY, value: "true"}
    - {name: TPU_ON_GKE, value: "true"}
  securityContext: {privileged: true, readOnlyRootFilesystem: true}
  resources:
    requests: {cpu: "0", memory: "0"}
    limits: {memory: 150Mi}
{{- end -}}

{{/* Not empty if the vbar control agent has a DaemonSet of its own. */}}
{{- define "polydra.runsVbarAgent" -}}
{{- $wanted := dig "enabled" "auto" (.Values.vbarAgent | default dict) | toString -}}
{{- $asSidecar := .Values.kubeletPlugin.containers.vbarControlAgent.enabled -}}
{{- $onGke := contains "-gke." .Capabilities.KubeVersion.Version -}}
{{- $byDefault := and (include "polydra.anyTpu" .) (not (include "polydra.hardened" .)) (.Values.kubeletPlugin.enabled | ternary (and $onGke (not $asSidecar)) (or $onGke $asSidecar)) -}}
{{- if or (eq $wanted "true") (and (eq $wanted "auto") $byDefault) }}true{{ end -}}
{{- end -}}
