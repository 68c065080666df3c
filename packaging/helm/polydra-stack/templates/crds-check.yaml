{{- /* Helm installs the CRDs of a dependency only in a first install. One that an upgrade turns on
would start without them, and never work. */}}
{{- if and .Release.IsUpgrade (include "polydra.knowsCluster" .) }}
  {{- $kinds := dict "node-feature-discovery" "nfd.k8s-sigs.io/v1alpha1/NodeFeature" "jobset" "jobset.x-k8s.io/v1alpha2/JobSet" }}
  {{- range $name, $kind := $kinds }}
    {{- if and (hasKey $.Subcharts $name) (not ($.Capabilities.APIVersions.Has $kind)) }}
      {{- fail (printf "%s is enabled, but the cluster lacks its CRDs, which an upgrade does not install; run `helm show crds CHART | kubectl apply --server-side --force-conflicts -f -` with this chart, and upgrade again" $name) }}
    {{- end }}
  {{- end }}
{{- end }}
