{{/* Takes the path so far and a table. Helm's toToml would write 4 from a values file as 4.0. */}}
{{- define "polydra.toml" -}}
{{- $prefix := index . 0 -}}
{{- range $key, $value := index . 1 -}}
  {{- if kindIs "map" $value -}}
    {{- include "polydra.toml" (list (printf "%s%s." $prefix $key) $value) -}}
  {{- else if not (kindIs "invalid" $value) -}}
    {{- printf "%s%s = %s\n" $prefix $key (toRawJson $value) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes an address and a port. */}}
{{- define "polydra.listen" -}}
{{- printf (contains ":" (first .) | ternary "[%s]:%d" "%s:%d") (first .) (int (last .)) -}}
{{- end -}}

{{/* The agent's config.toml. */}}
{{- define "polydra.config" -}}
{{- $plan := include "polydra.plan" . | fromJson -}}
{{- $paths := .Values.hostPaths -}}

{{- /* The first directory with a name wins. So an image may replace a built-in backend, but whatever
else is installed on a node can only add to them. */ -}}
{{- $directories := list -}}
{{- range .Values.backendImages -}}
  {{- $directories = append $directories (printf "/backends/%s/%s" .name (base (.path | default "dra-backends"))) -}}
{{- end -}}
{{- $directories = append $directories "/usr/lib/dra-backends" -}}
{{- with $paths.backends }}{{ $directories = append $directories (printf "/host-backends/%s" (base .)) }}{{ end -}}

{{- $kubernetes := dict "kubelet_dir" $plan.kubeletDir "claim_status" .Values.rbac.writeClaimStatus -}}
{{- if $plan.dra -}}
  {{- $_ := merge $kubernetes (dict "plugins_dir" $plan.pluginsDir "registrar_dir" $plan.registrarDir) -}}
{{- else if $plan.seesRoot -}}
  {{- /* NVIDIA's hook goes there if state_dir is noexec. */ -}}
  {{- $_ := set $kubernetes "plugins_dir" $plan.pluginsDir -}}
{{- end -}}
{{- if or (not $plan.dra) $plan.gpus -}}
  {{- $_ := set $kubernetes "device_plugins_dir" $plan.devicePluginsDir -}}
{{- end -}}
{{- $own := dict
  "mode" .Values.mode
  "backend_dir" (join ":" $directories)
  "host_root" "/host"
  "state_dir" $paths.state
  "cdi_dir" $paths.cdi
  "probe_dir" $plan.scratch
  "kubernetes" $kubernetes
  "metrics" (include "polydra.metricsTable" (list . .Values.metrics.port) | fromJson)
  "labels" (dict "feature_dir" "/features")
  "backends" $plan.backends -}}
{{- include "polydra.toml" (list "" $own) -}}
{{- include "polydra.toml" (list "" (.Values.config | default dict)) -}}
{{- end -}}

{{/* The fields of an AcceleratorConfig that it does not inherit, and for which this release has other
values than an unchanged chart, as a JSON list. */}}
{{- define "polydra.notInherited" -}}
{{- $fields := list -}}
{{- $unchanged := dict "tpu.env_file" "/etc/tpu/tpu-env" "tt.reset" "never" "fake.chips" 0 -}}
{{- $offByDefault := include "polydra.includedGpuBackends" . | fromJsonArray -}}
{{- range $name, $settings := include "polydra.backends" . | fromJson -}}
  {{- range $key, $value := $settings -}}
    {{- $field := print $name "." $key -}}
    {{- /* The fake backend is on if it has chips, which is a setting of its own. */ -}}
    {{- $usual := eq $key "enabled" | ternary (and (not (has $name $offByDefault)) (or (ne $name "fake") $value)) (get $unchanged $field) -}}
    {{- if and (not (kindIs "invalid" $value)) (ne (toJson $value) (toJson $usual)) -}}
      {{- $fields = append $fields (print "backends." $field) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $field, $isChanged := dict
  "backendImages" .Values.backendImages
  "deviceClasses.create" (not .Values.deviceClasses.create)
  "deviceClasses.extendedResources" (not .Values.deviceClasses.extendedResources)
  "deviceClasses.extra" .Values.deviceClasses.extra
  "env" .Values.kubeletPlugin.containers.plugin.env
  "hostNetwork" (kindIs "bool" .Values.kubeletPlugin.hostNetwork) -}}
  {{- if $isChanged }}{{ $fields = append $fields $field }}{{ end -}}
{{- end -}}
{{- toJson $fields -}}
{{- end -}}
