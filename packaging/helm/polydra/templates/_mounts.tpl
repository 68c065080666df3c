{{/* The rows of hostMounts in files/agent-pod.yaml that apply, as JSON: by volume, its hostPath and
its volumeMount. */}}
{{- define "polydra.hostMounts" -}}
{{- $plan := include "polydra.plan" . | fromJson -}}
{{- $paths := .Values.hostPaths -}}
{{- $tpu := $plan.backends.tpu.enabled -}}
{{- $fake := $plan.backends.fake -}}
{{- $inputs := merge (pick $plan "kubeletDir" "featuresDir" "sharesTmp" "tunesNetwork" "tunesModules" "resetsChips") (dict
  "stateDir" $paths.state
  "cdiDir" $paths.cdi
  "pluginsDir" (and $plan.dra $plan.pluginsDir)
  "registrarDir" (and $plan.dra $plan.registrarDir)
  "devicePluginsDir" (and (not $plan.dra) $plan.devicePluginsDir)
  "backendsParent" (and $paths.backends (dir (clean (toString $paths.backends))))
  "tpuEnvDir" (and $tpu (not $plan.copiesTpuEnv) (dir $plan.tpuEnv))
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
    {{- if $row.readOnly }}{{ $_ := set $mount "readOnly" true }}{{ end -}}
    {{- if $row.propagate -}}
      {{- $_ := set $mount "mountPropagation" "HostToContainer" -}}
    {{- else if and $row.readOnly (semverCompare ">=1.31.0-0" $.Capabilities.KubeVersion.Version) -}}
      {{- $_ := set $mount "recursiveReadOnly" "IfPossible" -}}
    {{- end -}}
    {{- $hostPath := dict "path" $path "type" (empty $row.create | ternary "Directory" "DirectoryOrCreate") -}}
    {{- $_ := set $all $row.name (dict "hostPath" $hostPath "volumeMount" $mount) -}}
  {{- end -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}
