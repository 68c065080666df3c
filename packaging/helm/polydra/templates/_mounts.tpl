{{/* The rows of hostMounts in files/agent-pod.yaml that apply, as JSON: by volume, its hostPath and
its volumeMount. */}}
{{- define "polydra.hostMounts" -}}
{{- $plan := include "polydra.plan" . | fromJson -}}
{{- $paths := .Values.hostPaths -}}
{{- $tpu := $plan.backends.tpu.enabled -}}
{{- $fake := $plan.backends.fake -}}
{{- $hookDir := "" -}}
{{- with and $plan.seesRoot (dig "nvidia" "hook_dir" "" $plan.backends) }}{{ $hookDir = clean . }}{{ end -}}
{{- $inputs := merge (pick $plan "kubeletDir" "featuresDir" "sharesTmp" "tunesNetwork" "tunesModules" "resetsChips") (dict
  "stateDir" $paths.state
  "cdiDir" $paths.cdi
  "rootDir" (and $plan.seesRoot (clean $paths.root))
  "hookDir" (and (not (has $hookDir (list (clean $paths.state) (clean $paths.cdi) $plan.pluginsDir))) $hookDir)
  "makesDeviceNodes" $plan.seesRoot
  "partitionsGpus" (and (has "amd" $plan.gpus) (dig "amd" "partition_on_demand" false $plan.backends))
  "pluginsDir" (and (or $plan.dra $plan.seesRoot) $plan.pluginsDir)
  "registrarDir" (and $plan.dra $plan.registrarDir)
  "devicePluginsDir" (and (not $plan.dra) $plan.devicePluginsDir)
  "rivalPluginsDir" (and $plan.dra $plan.gpus (ne $plan.kubeletDir "/var/lib/kubelet") $plan.devicePluginsDir)
  "backendsParent" (and $paths.backends (dir (clean (toString $paths.backends))))
  "tpuEnvDir" (and $tpu (not $plan.copiesTpuEnv) (not $plan.seesRoot) (dir $plan.tpuEnv))
  "tpuEnvTop" (and $plan.copiesTpuEnv (regexFind "^/[^/]+" $plan.tpuEnv))
  "tpuLogsDir" (and (or $tpu .Values.kubeletPlugin.containers.logCollector.enabled) (not $plan.sharesTmp) $plan.tpuLogs)
  "clearsHugepages" $plan.backends.tt.enabled
  "fakeControlDir" (and $fake.enabled ($fake.control_dir | default "/run/polydra/fake"))) -}}

{{- $all := dict -}}
{{- range $row := (.Files.Get "files/agent-pod.yaml" | fromYaml).hostMounts -}}
  {{- $input := get $inputs (get $row "if") -}}
  {{- if or $input (not (hasKey $row "if")) -}}
    {{- $path := $row.path | default $input -}}
    {{- $mount := dict "name" $row.name "mountPath" ($row.at | default $path) -}}
    {{- if $row.underRoot -}}
      {{- $_ := set $mount "mountPath" (print "/host" $path) -}}
      {{- $path = print (trimSuffix "/" $paths.root) $path -}}
    {{- end -}}
    {{- $readOnly := and $row.readOnly (not (get $inputs (get $row "writableIf"))) -}}
    {{- if $readOnly }}{{ $_ := set $mount "readOnly" true }}{{ end -}}
    {{- if $row.propagate -}}
      {{- $_ := set $mount "mountPropagation" "HostToContainer" -}}
    {{- else if and $readOnly (semverCompare ">=1.31.0-0" $.Capabilities.KubeVersion.Version) -}}
      {{- $_ := set $mount "recursiveReadOnly" "IfPossible" -}}
    {{- end -}}
    {{- $hostPath := dict "path" $path "type" (empty $row.create | ternary "Directory" "DirectoryOrCreate") -}}
    {{- $_ := set $all $row.name (dict "hostPath" $hostPath "volumeMount" $mount) -}}
  {{- end -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}
