{{/* Each backend's settings, with kubeletPlugin.tpu folded in, as JSON. */}}
{{- define "polydra.backends" -}}
{{- $backends := deepCopy .Values.backends -}}
{{- range $name := list "tpu" "tt" "furiosa" "fake" -}}
  {{- $settings := get $backends $name | default dict -}}
  {{- $enabled := dig "enabled" true $settings -}}
  {{- if eq $name "fake" }}{{ $enabled = and $enabled (gt (int $settings.chips) 0) }}{{ end -}}
  {{- $_ := set $backends $name (set $settings "enabled" $enabled) -}}
{{- end -}}
{{- $keys := dict "accelerator" "accelerator" "chipCount" "chip_count" "topology" "topology" "iciResiliency" "ici_resiliency" "envFilePath" "env_file" -}}
{{- range $name, $value := .Values.kubeletPlugin.tpu -}}
  {{- $key := get $keys $name -}}
  {{- if and (not (has (toString $value) (list "" "0"))) (not (hasKey $backends.tpu $key)) -}}
    {{- $_ := set $backends.tpu $key $value -}}
  {{- end -}}
{{- end -}}
{{- toJson $backends -}}
{{- end -}}

{{/* All that follows from the values and the cluster, as JSON. Refuses values that cannot work. */}}
{{- define "polydra.plan" -}}
{{- $pod := .Values.kubeletPlugin -}}
{{- $backends := include "polydra.backends" . | fromJson -}}
{{- $tpu := $backends.tpu -}}
{{- $dra := eq .Values.mode "dra" -}}

{{- $google := or $pod.containers.networkOptimizer.enabled $pod.containers.vbarControlAgent.enabled -}}
{{- $tunesNetwork := and $tpu.enabled (dig "tune_network" true $tpu) -}}
{{- $hostNetwork := kindIs "bool" $pod.hostNetwork | ternary $pod.hostNetwork (or $tunesNetwork $google) -}}
{{- if not $hostNetwork -}}
  {{- if or $google (and $tpu.enabled $tpu.tune_network) -}}
    {{- fail "kubeletPlugin.hostNetwork is false, but backends.tpu.tune_network, networkOptimizer and vbarControlAgent work only on the host's network; leave it unset, or turn them off" -}}
  {{- end -}}
  {{- $tunesNetwork = false -}}
  {{- $_ := set $tpu "tune_network" false -}}
{{- end -}}

{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) -}}
  {{- fail "serviceAccount.create is false, so serviceAccount.name must say which one to use" -}}
{{- end -}}
{{- $imageNames := list -}}
{{- range .Values.backendImages -}}
  {{- if has .name $imageNames }}{{ fail (printf "backendImages has the name %s twice; give each its own" .name) }}{{ end -}}
  {{- $imageNames = append $imageNames .name -}}
{{- end -}}

{{- $plugins := $pod.kubeletPluginsDirectoryPath | default "" -}}
{{- $implied := eq (base $plugins) "plugins" | ternary (dir (clean $plugins)) "/var/lib/kubelet" -}}
{{- $kubelet := .Values.hostPaths.kubelet | default $implied | clean -}}

{{- /* A kubelet keeps two registrations of a DRA driver from 1.33. A second device plugin stands
by until the first has gone. A second vbar agent would find its port taken. */ -}}
{{- $overlaps := and (or (not $dra) (semverCompare ">=1.33.0-0" .Capabilities.KubeVersion.Version)) (not $pod.containers.vbarControlAgent.enabled) -}}

{{- dict
  "backends" $backends
  "dra" $dra
  "hostNetwork" $hostNetwork
  "overlaps" $overlaps
  "tunesNetwork" $tunesNetwork
  "tunesModules" (or $tunesNetwork (and $tpu.enabled (dig "allow_unsafe_interrupts" true $tpu)))
  "resetsChips" (and $backends.tt.enabled (ne (dig "reset" "never" $backends.tt) "never"))
  "tpuLogs" ($tpu.log_dir | default "/tmp/tpu_logs" | clean)
  "kubeletDir" $kubelet
  "pluginsDir" ($plugins | default (printf "%s/plugins" $kubelet) | clean)
  "registrarDir" ($pod.kubeletRegistrarDirectoryPath | default (printf "%s/plugins_registry" $kubelet) | clean)
  "devicePluginsDir" "/var/lib/kubelet/device-plugins"
  | toJson -}}
{{- end -}}

{{/* The newest resource.k8s.io that is served. With no cluster to ask, that of --kube-version. */}}
{{- define "polydra.resourceApi" -}}
{{- $served := list -}}
{{- range list "v1" "v1beta2" "v1beta1" -}}
  {{- if $.Capabilities.APIVersions.Has (printf "resource.k8s.io/%s/DeviceClass" .) }}{{ $served = append $served . }}{{ end -}}
{{- end -}}
{{- if $served -}}
  resource.k8s.io/{{ first $served }}
{{- else if .Capabilities.APIVersions.Has "apps/v1/DaemonSet" -}}
  {{- fail "this cluster does not serve resource.k8s.io; turn on Dynamic Resource Allocation, or set mode=device-plugin" -}}
{{- else -}}
  resource.k8s.io/{{ semverCompare ">=1.34.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta1" }}
{{- end -}}
{{- end -}}
