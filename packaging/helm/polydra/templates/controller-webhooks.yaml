{{- $controller := .Values.controller }}
{{- if include "polydra.anyWebhook" . }}
{{- $name := include "polydra.wiringName" . }}
{{- $labels := include "polydra.controllerLabels" . | fromYaml }}
{{- if eq (int $controller.wiring.port) (int $controller.metricsPort) }}
  {{- fail "controller.wiring.port and controller.metricsPort must differ" }}
{{- end }}
{{- if hasKey ($controller.podLabels | default dict) "polydra.dev/wiring" }}
  {{- fail "controller.podLabels must not have polydra.dev/wiring, or the controller would need itself to start" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector: {{- include "polydra.controllerSelector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: wiring}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
webhooks:
  # The controller fills in each caBundle. Since it is absent here, an upgrade leaves it alone.
  {{- if $controller.wiring.enabled }}
  - name: wiring.polydra.dev
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /wire}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    # No other pod ever waits for the webhook.
    objectSelector:
      matchExpressions:
        - {key: polydra.dev/wiring, operator: Exists}
    {{- with $controller.wiring.namespaceSelector }}
    namespaceSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    # A worker that started without its rank would hang its whole job.
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    sideEffects: None
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
  {{- end }}
  {{- if include "polydra.convertsTpuLimits" . }}
  - name: tpu-limits.polydra.dev
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /tpu-limits}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE], scope: Namespaced}
    # No other pod ever waits for the webhook, and no update but one that puts a limit back.
    matchConditions:
      - name: has-a-tpu-limit
        expression: {{ include "polydra.hasTpuLimit" . | quote }}
      - name: is-new-or-converted
        expression: oldObject == null || "polydra.dev/tpu-limits" in oldObject.metadata.?annotations.orValue({})
    {{- with dig "tpu_limits" "namespaceSelector" dict $controller }}
    namespaceSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    # A pod that kept its limit could strand chips.
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
  {{- end }}
{{- if .Values.rbac.create }}
{{- /* Permissions for one object each, whose name files/controller-permissions.yaml cannot know. */}}
{{- range $kind := list "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" $labels }}
{{- if eq $kind "Role" }}{{ $_ := set $metadata "namespace" $.Release.Namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - verbs: [get, list, watch, patch]
    resourceNames: [{{ $name }}]
  {{- if eq $kind "Role" }}
    apiGroups: [""]
    resources: [secrets]
  # RBAC cannot limit this verb by name.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  {{- else }}
    apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "polydra.controllerAccount" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
