{{- define "polydra.controllerName" -}}
{{- include "polydra.fullname" . }}-controller
{{- end -}}

{{- define "polydra.wiringName" -}}
{{- include "polydra.fullname" . }}-wiring
{{- end -}}

{{- define "polydra.controllerAccount" -}}
{{- $account := .Values.controller.serviceAccount -}}
{{- if and (not $account.create) (not $account.name) -}}
  {{- fail "controller.serviceAccount.create is false, so controller.serviceAccount.name must say which one to use" -}}
{{- end -}}
{{- $account.name | default (include "polydra.controllerName" .) -}}
{{- end -}}

{{- define "polydra.controllerSelector" -}}
{{- set (include "polydra.agentSelector" . | fromYaml) "app.kubernetes.io/component" "controller" | toYaml -}}
{{- end -}}

{{- define "polydra.controllerLabels" -}}
{{- set (include "polydra.agentLabels" . | fromYaml) "app.kubernetes.io/component" "controller" | toYaml -}}
{{- end -}}

{{/* Takes the context and one object's further labels. */}}
{{- define "polydra.controllerLabelsWith" -}}
{{- set (include "polydra.labelsWith" . | fromYaml) "app.kubernetes.io/component" "controller" | toYaml -}}
{{- end -}}

{{/* Not empty if some agent may run in DRA mode, which a config can ask for whatever `mode` is. */}}
{{- define "polydra.anyDra" -}}
{{- if or (eq .Values.mode "dra") (and .Values.controller.enabled .Values.controller.configs.enabled) }}true{{ end -}}
{{- end -}}

{{/* Not empty if the controller stands in for Node Feature Discovery. */}}
{{- define "polydra.labelsNodes" -}}
{{- if and .Values.controller.enabled (dig "node_labels" "enabled" false .Values.controller) }}true{{ end -}}
{{- end -}}

{{/* Not empty if an admission policy keeps new claims off the nodes in a rollout. */}}
{{- define "polydra.withholdsDevices" -}}
{{- if and .Values.controller.enabled .Values.controller.rollouts.enabled .Values.admissionPolicy.create (include "polydra.anyDra" .) }}true{{ end -}}
{{- end -}}

{{/* What an AcceleratorConfig takes from the release, as JSON. */}}
{{- define "polydra.configDefaults" -}}
{{- $plan := include "polydra.plan" . | fromJson -}}
{{- $defaults := dict
  "image" (include "polydra.image" .)
  "imagePullPolicy" .Values.image.pullPolicy
  "imagePullSecrets" (include "polydra.imagePullSecrets" . | fromJson).imagePullSecrets
  "imageArchitecture" (.Values.image.architecture | default "")
  "imageArchitectures" (include "polydra.architectures" . | fromJsonArray)
  "serviceAccountName" (include "polydra.serviceAccount" .)
  "podLabels" (omit (include "polydra.agentLabels" . | fromYaml) "app.kubernetes.io/version" "app.kubernetes.io/managed-by" "helm.sh/chart")
  "mode" .Values.mode
  "config" (mergeOverwrite (dict "kubernetes" (dict "claim_status" .Values.rbac.writeClaimStatus)) (deepCopy (.Values.config | default dict)))
  "hostPaths" (merge (dict "kubelet" $plan.kubeletDir "features" $plan.featuresDir) (omit .Values.hostPaths "features") (dict "backends" ""))
  "metrics" (pick .Values.metrics "address" "port") -}}
{{- if $plan.hardened -}}
  {{- $_ := set $defaults "hardened" (dict "certificateSecret" (include "polydra.metricsSecret" .) "podSelector" (include "polydra.agentSelector" . | fromYaml)) -}}
{{- end -}}
{{- with include "polydra.notInherited" . | fromJsonArray }}{{ $_ := set $defaults "notInherited" . }}{{ end -}}
{{- toJson $defaults -}}
{{- end -}}

{{/* The controller's config.toml. */}}
{{- define "polydra.controllerConfig" -}}
{{- $controller := .Values.controller -}}
{{- if and $controller.node_pools.enabled (not $controller.node_pools.namespaces) -}}
  {{- fail "controller.node_pools.enabled is true, so controller.node_pools.namespaces must list those whose pods may cause a pool" -}}
{{- end -}}
{{- $config := pick $controller "log" "eviction" "configs" "rollouts" "node_pools" | deepCopy -}}
{{- $_ := set $config.configs "defaults" (include "polydra.configDefaults" .) -}}
{{- if include "polydra.withholdsDevices" . }}{{ $_ := set $config.rollouts "admission_policy" true }}{{ end -}}
{{- if include "polydra.labelsNodes" . }}{{ $_ := set $config "node_labels" (dict "enabled" true) }}{{ end -}}
{{- /* These two are left out at their defaults, which an earlier image would refuse as unknown keys. */ -}}
{{- if not (dig "node_condition" "enabled" true $controller) }}{{ $_ := set $config "node_condition" (dict "enabled" false) }}{{ end -}}
{{- if dig "repair" "enabled" false $controller -}}
  {{- if not (include "polydra.anyDra" .) -}}
    {{- fail "controller.repair.enabled is true, but repair learns of faults from ResourceSlices, which a device plugin does not have; set mode=dra, or turn repair off" -}}
  {{- end -}}
  {{- $_ := set $config "repair" $controller.repair -}}
{{- end -}}
{{- $_ := set $config "election" (merge (dict "lease" (include "polydra.controllerName" .)) $controller.election) -}}
{{- $_ := set $config "metrics" (include "polydra.metricsTable" (list . $controller.metricsPort) | fromJson) -}}
{{- $name := include "polydra.wiringName" . -}}
{{- $wiring := dict "configuration" $name "secret" $name "listen" (include "polydra.listen" (list .Values.metrics.address $controller.wiring.port)) -}}
{{- if $controller.wiring.profiles }}{{ $_ := set $wiring "profile_dir" "/etc/polydra-controller/profiles" }}{{ end -}}
{{- $_ := set $config "wiring" (merge $wiring (pick $controller.wiring "enabled" "certificate_seconds")) -}}
{{- $_ := set $config "tpu_limits" (dict "enabled" (not (empty (include "polydra.convertsTpuLimits" .))) "driver" (include "polydra.tpuDriver" .)) -}}
{{- include "polydra.toml" (list "" $config) -}}
{{- end -}}
