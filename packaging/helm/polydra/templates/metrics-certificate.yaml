{{- if and (include "polydra.hardened" .) (not .Values.hardened.certificateSecret) }}
{{- $name := include "polydra.metricsSecret" . }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace $name }}
{{- $data := $stored.data | default dict }}
{{- /* Templates cannot parse a certificate, so its last day is noted beside it. */}}
{{- $expires := dig "metadata" "annotations" "polydra.dev/expires" "" $stored }}
{{- $days := 3650 }}
{{- $isWhole := and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key") }}
{{- if or (not $isWhole) (lt $expires (now | dateModify (printf "%dh" (mul $days 12)) | date "2006-01-02")) }}
  {{- /* The authority's key is never stored. */}}
  {{- $authority := genCA "polydra-metrics-ca" $days }}
  {{- $issued := genSignedCert "polydra-metrics" nil (list (include "polydra.metricsServerName" .)) $days $authority }}
  {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
  {{- $expires = now | dateModify (printf "%dh" (mul $days 24)) | date "2006-01-02" }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
  annotations:
    polydra.dev/expires: {{ quote $expires }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
