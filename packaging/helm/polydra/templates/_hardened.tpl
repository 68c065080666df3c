{{/* Not empty if hardened.enabled is true. The values that --reuse-values keeps may lack the whole table. */}}
{{- define "polydra.hardened" -}}
{{- if (.Values.hardened | default dict).enabled }}true{{ end -}}
{{- end -}}

{{/* The Secret that holds the certificate of the metrics ports. */}}
{{- define "polydra.metricsSecret" -}}
{{- .Values.hardened.certificateSecret | default (printf "%s-metrics-tls" (include "polydra.fullname" .)) -}}
{{- end -}}

{{/* The name in that certificate. Pods are scraped by address, which no certificate can know. */}}
{{- define "polydra.metricsServerName" -}}
{{- printf "%s-metrics.%s.svc" (include "polydra.fullname" .) .Release.Namespace -}}
{{- end -}}

{{/* The ServiceAccount whose token the PodMonitors send, and the Secret that holds the token. */}}
{{- define "polydra.scraperName" -}}
{{- include "polydra.fullname" . }}-scraper
{{- end -}}

{{/* The peers that the NetworkPolicies let scrape, as JSON. */}}
{{- define "polydra.scrapers" -}}
{{- $monitoring := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" "monitoring")) -}}
{{- dig "scrapers" (list $monitoring) .Values.hardened | toJson -}}
{{- end -}}

{{/* Takes the context and a port, and gives the table [metrics] of either program, as JSON. */}}
{{- define "polydra.metricsTable" -}}
{{- $table := dict "listen" (include "polydra.listen" (list (first .).Values.metrics.address (last .))) -}}
{{- if include "polydra.hardened" (first .) -}}
  {{- $_ := merge $table (dict "tls_certificate" "/etc/polydra-tls/tls.crt" "tls_key" "/etc/polydra-tls/tls.key" "authentication" "kubernetes") -}}
{{- end -}}
{{- toJson $table -}}
{{- end -}}

{{- define "polydra.certificateMount" -}}
- {name: metrics-tls, mountPath: /etc/polydra-tls, readOnly: true}
{{- end -}}

{{- define "polydra.certificateVolume" -}}
- name: metrics-tls
  secret:
    secretName: {{ include "polydra.metricsSecret" . | quote }}
    items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
{{- end -}}

{{/* What a PodMonitor's endpoint needs to verify the port and to be let in. */}}
{{- define "polydra.scrapeCredentials" -}}
scheme: https
tlsConfig:
  serverName: {{ include "polydra.metricsServerName" . }}
  ca:
    secret: {name: {{ include "polydra.metricsSecret" . | quote }}, key: ca.crt}
authorization:
  type: Bearer
  credentials: {name: {{ include "polydra.scraperName" . }}, key: token}
{{- end -}}

{{/* The value of prometheus.io/scrape. A Prometheus that also follows a PodMonitor would count each
device twice, and the jobs that follow this annotation send no token. */}}
{{- define "polydra.scrapedByAnnotation" -}}
{{- not (or .Values.metrics.podMonitor.enabled (include "polydra.hardened" .)) -}}
{{- end -}}

{{/* Takes a value's name, what it needs, and the fix. */}}
{{- define "polydra.contradiction" -}}
{{- fail (printf "%s needs %s, which hardened.enabled does not give; %s" (index . 0) (index . 1) (index . 2)) -}}
{{- end -}}

{{/* Takes the context, the GPU backends that are on, and the backends' settings. Refuses values that
contradict hardened.enabled. */}}
{{- define "polydra.requireHardenable" -}}
{{- $pod := (first .).Values.kubeletPlugin -}}
{{- $tpu := (last .).tpu -}}
{{- $tt := (last .).tt -}}
{{- if $pod.hostNetwork -}}
  {{- include "polydra.contradiction" (list "kubeletPlugin.hostNetwork" "the host's network" "set it to false") -}}
{{- end -}}
{{- range list "tune_network" "allow_unsafe_interrupts" -}}
  {{- if and $tpu.enabled (get $tpu .) -}}
    {{- include "polydra.contradiction" (list (print "backends.tpu." .) "writable kernel settings" "set it to false, and make the setting on the nodes") -}}
  {{- end -}}
{{- end -}}
{{- if and $tt.enabled (ne (dig "reset" "never" $tt) "never") -}}
  {{- include "polydra.contradiction" (list "backends.tt.reset" "a privileged container" "set it to never") -}}
{{- end -}}
{{- range index . 1 -}}
  {{- include "polydra.contradiction" (list (printf "backends.%s.enabled" .) "a privileged container" "set it to false, and serve those nodes from a second release") -}}
{{- end -}}
{{- if and $tt.enabled (regexMatch `^(localhost:|127\.|\[::1\]:)` (toString $tt.fabric_address)) -}}
  {{- include "polydra.contradiction" (list "a loopback address in backends.tt.fabric_address" "the host's network" "remove it, and set TT_FABRIC_ADDRESS to $(NODE_IP):PORT in kubeletPlugin.containers.plugin.env") -}}
{{- end -}}
{{- range list "networkOptimizer" "vbarControlAgent" -}}
  {{- if (get $pod.containers .).enabled -}}
    {{- include "polydra.contradiction" (list (printf "kubeletPlugin.containers.%s.enabled" .) "a privileged container on the host's network" (eq . "vbarControlAgent" | ternary "set it to false, and vbarAgent.enabled to true" "set it to false, and run that image in a DaemonSet of its own")) -}}
  {{- end -}}
{{- end -}}
{{- range list "init" "plugin" -}}
  {{- $context := (get $pod.containers .).securityContext | default dict -}}
  {{- $name := printf "kubeletPlugin.containers.%s.securityContext" . -}}
  {{- if $context.privileged -}}
    {{- include "polydra.contradiction" (list (print $name ".privileged") "a privileged container" "set it to false") -}}
  {{- end -}}
  {{- range ($context.capabilities | default dict).add -}}
    {{- if regexMatch "^(CAP_)?(SYS_ADMIN|ALL)$" (upper .) -}}
      {{- include "polydra.contradiction" (list (print $name ".capabilities.add") "the capability to remount sysfs" (print "remove " .)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $name, $variables := dict "kubeletPlugin.containers.plugin.env" $pod.containers.plugin.env "controller.env" (first .).Values.controller.env -}}
  {{- range $variables -}}
    {{- if regexMatch "^POLYDRA_(CONTROLLER_)?METRICS_(AUTHENTICATION$|TLS_)" .name -}}
      {{- include "polydra.contradiction" (list (printf "%s in %s" .name $name) "the last word on how the metrics port is protected" "remove it") -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $volume := $pod.volumes -}}
  {{- if regexMatch "^/((sys|proc)(/.*)?)?$" (dig "hostPath" "path" "" $volume | clean) -}}
    {{- range $pod.containers.plugin.volumeMounts -}}
      {{- if and (eq .name $volume.name) (not .readOnly) -}}
        {{- include "polydra.contradiction" (list (printf "the mount %s in kubeletPlugin.containers.plugin.volumeMounts" .name) "writable kernel settings" "give it readOnly: true") -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
