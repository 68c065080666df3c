{{- /* The CRD is not in crds/, which `helm upgrade` never updates. */}}
{{- $controller := .Values.controller }}
{{- if and $controller.enabled $controller.installCRD (or $controller.configs.enabled $controller.rollouts.enabled) }}
{{- $crd := .Files.Get "files/acceleratorconfigs.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "polydra.controllerLabels" . | fromYaml) }}
{{- /* Deleting the CRD would delete every config, and with them the agents. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{ toYaml $crd }}
{{- end }}
