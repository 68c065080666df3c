{{/* The TPU backend's driver name. */}}
{{- define "polydra.tpuDriver" -}}
{{- (include "polydra.backends" . | fromJson).tpu.driver_name | default "tpu.google.com" | lower -}}
{{- end -}}

{{/* Not empty if some agent may serve TPUs, which a config can ask for whatever `backends` has. */}}
{{- define "polydra.anyTpu" -}}
{{- $own := and .Values.kubeletPlugin.enabled (include "polydra.backends" . | fromJson).tpu.enabled -}}
{{- if or $own (and .Values.controller.enabled .Values.controller.configs.enabled) }}true{{ end -}}
{{- end -}}

{{/* Not empty if the controller turns TPU limits into claims. DRA serves no limit before 1.34. */}}
{{- define "polydra.convertsTpuLimits" -}}
{{- $controller := .Values.controller -}}
{{- /* With rbac.create off, only roles made for the rank-injection webhook can manage a certificate. */ -}}
{{- $byDefault := and (eq .Values.mode "dra") (or .Values.rbac.create $controller.wiring.enabled) -}}
{{- if and $controller.enabled (dig "tpu_limits" "enabled" $byDefault $controller) (include "polydra.anyDra" .) (include "polydra.anyTpu" .) (semverCompare ">=1.34.0-0" .Capabilities.KubeVersion.Version) }}true{{ end -}}
{{- end -}}

{{/* Not empty if the controller serves an admission webhook. */}}
{{- define "polydra.anyWebhook" -}}
{{- if or (and .Values.controller.enabled .Values.controller.wiring.enabled) (include "polydra.convertsTpuLimits" .) }}true{{ end -}}
{{- end -}}

{{/* CEL: the names of the limits that stand for TPUs. */}}
{{- define "polydra.tpuLimitNames" -}}
{{- list "google.com/tpu" (print "deviceclass.resource.kubernetes.io/" (include "polydra.tpuDriver" .)) | toJson -}}
{{- end -}}

{{/* CEL: whether the pod has such a limit. Before validation, `containers` may be null. */}}
{{- define "polydra.hasTpuLimit" -}}
["containers", "initContainers"].exists(kind, kind in object.spec && object.spec[kind] != null && object.spec[kind].exists(c, {{ include "polydra.tpuLimitNames" . }}.exists(name, name in c.?resources.?limits.orValue({}))))
{{- end -}}
