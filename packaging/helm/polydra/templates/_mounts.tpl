{{/* What the pod sees of the node, as JSON: by volume, its hostPath and its volumeMount. All but
tpu-env-source are the agent's. */}}
{{- define "polydra.hostMounts" -}}
{{- $plan := include "polydra.plan" . | fromJson -}}
{{- $paths := .Values.hostPaths -}}
{{- $root := trimSuffix "/" $paths.root -}}
{{- $readOnly := dict "readOnly" true -}}
{{- if semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version -}}
  {{- $_ := set $readOnly "recursiveReadOnly" "IfPossible" -}}
{{- end -}}
{{- /* Otherwise this pod would pin the volumes that other pods had when it started. */ -}}
{{- $following := dict "mountPropagation" "HostToContainer" -}}

{{- $mounts := dict
  "state" (dict "path" $paths.state "create" true)
  "cdi" (dict "path" $paths.cdi "create" true)
  "dev" (dict "path" (print $root "/dev") "at" "/host/dev" "how" $readOnly)
  "sys" (dict "path" (print $root "/sys") "at" "/host/sys" "how" $readOnly) -}}

{{- /* All of it, since the kubelet replaces its checkpoint there by a rename. Sockets are announced
by path, so these keep the node's paths. */ -}}
{{- $_ := set $mounts "kubelet" (dict "path" $plan.kubeletDir "how" (merge (dict "readOnly" true) $following)) -}}
{{- if $plan.dra -}}
  {{- $_ := set $mounts "kubelet-plugins" (dict "path" $plan.pluginsDir "how" $following) -}}
  {{- $_ := set $mounts "kubelet-registrar" (dict "path" $plan.registrarDir) -}}
{{- else -}}
  {{- $_ := set $mounts "kubelet-device-plugins" (dict "path" $plan.devicePluginsDir) -}}
{{- end -}}

{{- /* Its parent, so that it need not exist yet: /usr is often read-only. */ -}}
{{- with $paths.backends -}}
  {{- $_ := set $mounts "host-backends" (dict "path" (dir (clean .)) "at" "/host-backends" "how" $readOnly) -}}
{{- end -}}
{{- with $plan.featuresDir -}}
  {{- $_ := set $mounts "features" (dict "path" . "at" "/features" "create" true) -}}
{{- end -}}

{{- if $plan.backends.tpu.enabled -}}
  {{- $directory := $plan.copiesTpuEnv | ternary (regexFind "^/[^/]+" $plan.tpuEnv) (dir $plan.tpuEnv) -}}
  {{- $name := $plan.copiesTpuEnv | ternary "tpu-env-source" "tpu-env" -}}
  {{- $_ := set $mounts $name (dict "path" (print $root $directory) "at" (print "/host" $directory) "how" $readOnly "create" true) -}}
{{- end -}}
{{- if or $plan.backends.tpu.enabled .Values.kubeletPlugin.containers.logCollector.enabled -}}
  {{- $_ := set $mounts "tpu-logs" ($plan.sharesTmp | ternary (dict "path" "/tmp") (dict "path" $plan.tpuLogs "create" true)) -}}
{{- end -}}
{{- /* Root may write these without any capability. */ -}}
{{- if $plan.tunesNetwork -}}
  {{- $_ := set $mounts "proc-sys-net" (dict "path" (print $root "/proc/sys/net") "at" "/host/proc/sys/net") -}}
{{- end -}}
{{- if $plan.tunesModules -}}
  {{- $_ := set $mounts "sys-module" (dict "path" (print $root "/sys/module") "at" "/host/sys/module") -}}
{{- end -}}
{{- if $plan.resetsChips -}}
  {{- $_ := set $mounts "proc-driver" (dict "path" (print $root "/proc/driver") "at" "/host/proc/driver" "how" $readOnly) -}}
{{- end -}}
{{- if $plan.backends.fake.enabled -}}
  {{- $_ := set $mounts "fake-control" (dict "path" ($plan.backends.fake.control_dir | default "/run/polydra/fake") "create" true) -}}
{{- end -}}

{{- $all := dict -}}
{{- range $name, $one := $mounts -}}
  {{- $hostPath := dict "path" $one.path "type" (empty $one.create | ternary "Directory" "DirectoryOrCreate") -}}
  {{- $mount := merge (dict "name" $name "mountPath" ($one.at | default $one.path)) ($one.how | default dict) -}}
  {{- $_ := set $all $name (dict "hostPath" $hostPath "volumeMount" $mount) -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}
