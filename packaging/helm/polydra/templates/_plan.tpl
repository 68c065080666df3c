{{/* Those of nvidia and amd that mean the backends in Polydra's image, as a JSON list. Earlier releases
had neither, so values may use the name for a backend of their own. They do if one of backendImages
has the name, or if there are such images and the table has settings but does not say `enabled`. */}}
{{- define "polydra.includedGpuBackends" -}}
{{- $included := list -}}
{{- range $name := list "nvidia" "amd" -}}
  {{- $settings := get $.Values.backends $name | default dict -}}
  {{- $isOwn := and $.Values.backendImages $settings (not (hasKey $settings "enabled")) -}}
  {{- range $.Values.backendImages }}{{ if eq .name $name }}{{ $isOwn = true }}{{ end }}{{ end -}}
  {{- if not $isOwn }}{{ $included = append $included $name }}{{ end -}}
{{- end -}}
{{- toJson $included -}}
{{- end -}}

{{/* Each backend's settings, with kubeletPlugin.tpu folded in, as JSON. */}}
{{- define "polydra.backends" -}}
{{- $backends := deepCopy .Values.backends -}}
{{- range $name := list "tpu" "tt" "furiosa" "fake" -}}
  {{- $settings := get $backends $name | default dict -}}
  {{- $enabled := dig "enabled" true $settings -}}
  {{- if eq $name "fake" }}{{ $enabled = and $enabled (gt (int $settings.chips) 0) }}{{ end -}}
  {{- $_ := set $backends $name (set $settings "enabled" $enabled) -}}
{{- end -}}
{{- /* The agent loads every backend that its configuration does not turn off. */ -}}
{{- range $name := include "polydra.includedGpuBackends" . | fromJsonArray -}}
  {{- $settings := get $backends $name | default dict -}}
  {{- $_ := set $backends $name (set $settings "enabled" (dig "enabled" false $settings)) -}}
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

{{/* Everything that is derived from the values and the cluster, as JSON. Refuses values that cannot work. */}}
{{- define "polydra.plan" -}}
{{- $pod := .Values.kubeletPlugin -}}
{{- $backends := include "polydra.backends" . | fromJson -}}
{{- $tpu := $backends.tpu -}}
{{- $dra := eq .Values.mode "dra" -}}

{{- $gpus := list -}}
{{- range include "polydra.includedGpuBackends" . | fromJsonArray -}}
  {{- if (get $backends .).enabled }}{{ $gpus = append $gpus . }}{{ end -}}
{{- end -}}

{{- $hardened := not (empty (include "polydra.hardened" .)) -}}
{{- if $hardened -}}
  {{- include "polydra.requireHardenable" (list . $gpus $backends) -}}
  {{- range list "tune_network" "allow_unsafe_interrupts" }}{{ $_ := set $tpu . false }}{{ end -}}
{{- end -}}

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

{{- if and (hasKey .Values "enabled") (not .Values.enabled) -}}
  {{- fail "enabled is false, which only a parent chart can act on; give its dependency `condition: polydra.enabled`" -}}
{{- end -}}

{{- /* A host path cannot be optional, so what a node may lack is reached through a directory above it.
After --reuse-values from a chart that mounted both TPU directories, the key is absent. */ -}}
{{- $fromAbove := and $tpu.enabled (not (dig "createTpuDirectories" true .Values.hostPaths)) -}}
{{- $sharesTmp := and $fromAbove (not $tpu.log_dir) (not $hardened) -}}

{{- $features := .Values.hostPaths.features | default "" -}}
{{- if eq $features "auto" -}}
  {{- $served := .Capabilities.APIVersions -}}
  {{- $mayHaveReader := or ($served.Has "nfd.k8s-sigs.io/v1alpha1") ($served.Has "nfd.openshift.io/v1") (not (empty (include "polydra.labelsNodes" .))) (not (include "polydra.knowsCluster" .)) -}}
  {{- $features = $mayHaveReader | ternary "/etc/kubernetes/node-feature-discovery/features.d" "" -}}
{{- end -}}

{{- /* The node's own resolver keeps working while the cluster's is down, but knows no Service. */ -}}
{{- $byName := false -}}
{{- range $key := $backends.tt.enabled | ternary (list "fabric_address" "fabric_controller_address") list -}}
  {{- $address := get $backends.tt $key | toString -}}
  {{- range $pod.containers.plugin.env }}{{ if eq .name (print "TT_" (upper $key)) }}{{ $address = .value | default "" }}{{ end }}{{ end -}}
  {{- if and (regexMatch "^[a-z][-a-z0-9.]*(:[^:]*)?$" $address) (not (regexMatch "^(localhost|unix)(:|$)" $address)) }}{{ $byName = true }}{{ end -}}
{{- end -}}

{{- dict
  "backends" $backends
  "gpus" $gpus
  "seesRoot" (has "nvidia" $gpus)
  "dra" $dra
  "hardened" $hardened
  "hostNetwork" $hostNetwork
  "dnsPolicy" ($hostNetwork | ternary ($byName | ternary "ClusterFirstWithHostNet" "Default") "ClusterFirst")
  "tunesNetwork" $tunesNetwork
  "tunesModules" (or $tunesNetwork (and $tpu.enabled (dig "allow_unsafe_interrupts" true $tpu)))
  "resetsChips" (and $backends.tt.enabled (ne (dig "reset" "never" $backends.tt) "never"))
  "tpuLogs" ($tpu.log_dir | default "/tmp/tpu_logs" | clean)
  "tpuEnv" ($tpu.env_file | default "/etc/tpu/tpu-env" | clean)
  "copiesTpuEnv" (and $fromAbove (not (has "nvidia" $gpus)))
  "sharesTmp" $sharesTmp
  "scratch" ($sharesTmp | ternary "/scratch" "/tmp")
  "featuresDir" $features
  "kubeletDir" $kubelet
  "pluginsDir" ($plugins | default (printf "%s/plugins" $kubelet) | clean)
  "registrarDir" ($pod.kubeletRegistrarDirectoryPath | default (printf "%s/plugins_registry" $kubelet) | clean)
  "devicePluginsDir" "/var/lib/kubelet/device-plugins"
  | toJson -}}
{{- end -}}

{{/* Takes the context and a container's resources. --reuse-values keeps the defaults of the chart
before, which had no `enabled`, and whose requests made the agent preempt pods. */}}
{{- define "polydra.resources" -}}
{{- $resources := deepCopy (last . | default dict) -}}
{{- $former := list (dict "cpu" "20m" "memory" "64Mi") (dict "cpu" "10m" "memory" "16Mi") -}}
{{- if and (not (hasKey (first .).Values "enabled")) (has $resources.requests $former) -}}
  {{- $_ := set $resources "requests" (dict "cpu" "0" "memory" "0") -}}
{{- end -}}
{{- toYaml $resources -}}
{{- end -}}

{{/* Not empty if a cluster has listed its APIs. Helm's own list, as for `helm template`, has no kinds. */}}
{{- define "polydra.knowsCluster" -}}
{{- if .Capabilities.APIVersions.Has "apps/v1/DaemonSet" }}true{{ end -}}
{{- end -}}

{{/* The newest resource.k8s.io that is served. With no cluster to ask, that of --kube-version. */}}
{{- define "polydra.resourceApi" -}}
{{- $served := list -}}
{{- range list "v1" "v1beta2" "v1beta1" -}}
  {{- if $.Capabilities.APIVersions.Has (printf "resource.k8s.io/%s/DeviceClass" .) }}{{ $served = append $served . }}{{ end -}}
{{- end -}}
{{- if $served -}}
  resource.k8s.io/{{ first $served }}
{{- else if include "polydra.knowsCluster" . -}}
  {{- fail "this cluster does not serve resource.k8s.io; turn on Dynamic Resource Allocation, or set mode=device-plugin" -}}
{{- else if semverCompare "<1.32.0-0" .Capabilities.KubeVersion.Version -}}
  {{- fail (printf "mode=dra needs Kubernetes 1.32 or later, not %s; set mode=device-plugin, or give the cluster's version with --kube-version" .Capabilities.KubeVersion.Version) -}}
{{- else -}}
  resource.k8s.io/{{ semverCompare ">=1.34.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta1" }}
{{- end -}}
{{- end -}}
