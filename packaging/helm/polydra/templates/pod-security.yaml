{{- /* The API server would accept the DaemonSet, and refuse only its pods. */}}
{{- $level := include "polydra.podSecurityLevel" . }}
{{- if has $level (list "baseline" "restricted") }}
  {{- fail (printf "the namespace %s enforces the Pod Security level %s, which refuses the agent's host paths; run `%s`, or set podSecurity.check=false if the namespace is exempt" .Release.Namespace $level (include "polydra.podSecurityFix" .)) }}
{{- end }}
