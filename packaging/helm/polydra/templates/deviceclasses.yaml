{{- $plan := include "polydra.plan" . | fromJson }}
{{- if and $plan.dra .Values.kubeletPlugin.enabled }}
{{- $api := include "polydra.resourceApi" . }}
{{- $classes := dict }}
{{- if .Values.deviceClasses.create }}
  {{- $catalog := .Files.Get "files/device-classes.yaml" | fromYaml }}
  {{- range list "nvidia" "amd" }}{{ if not (has . $plan.gpus) }}{{ $_ := unset $catalog . }}{{ end }}{{ end }}
  {{- range $backend, $usual := $catalog }}
    {{- $settings := get $plan.backends $backend }}
    {{- $own := (first $usual).name }}
    {{- $driver := $settings.driver_name | default $own | lower }}
    {{- range $settings.enabled | ternary $usual list }}
      {{- $class := merge (dict "driver" $driver "selector" (replace $own $driver (.selector | default ""))) (omit . "selector") }}
      {{- /* The setting may be a number, a list or text with commas, and each size is one digit. */}}
      {{- $size := regexFind `^\dcore\.` .name | trunc 1 }}
      {{- if or (kindIs "invalid" $settings.partitions) (contains $size (toJson $settings.partitions)) }}
        {{- /* Under another driver name, mig.nvidia.com is left to the vendor's driver too. */}}
        {{- $name := or (contains $own .name) (eq $own $driver) | ternary (replace $own $driver .name) (print (regexFind `^[^.]+\.` .name) $driver) }}
        {{- $_ := set $classes $name $class }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range .Values.deviceClasses.extra }}
  {{- $_ := set $classes .name . }}
{{- end }}
{{- $extended := and .Values.deviceClasses.extendedResources (semverCompare ">=1.34.0-0" .Capabilities.KubeVersion.Version) }}
{{- range $name, $class := $classes }}
---
apiVersion: {{ $api }}
kind: DeviceClass
metadata:
  name: {{ $name | quote }}
  labels: {{- include "polydra.agentLabels" $ | nindent 4 }}
spec:
  {{- if and $extended $class.extendedResourceName }}
  extendedResourceName: {{ $class.extendedResourceName | quote }}
  {{- end }}
  selectors:
    - cel:
        expression: device.driver == {{ $class.driver | quote }}
    {{- with $class.selector }}
    - cel:
        expression: {{ quote . }}
    {{- end }}
{{- end }}
{{- end }}
