{{- $controller := .Values.controller }}
{{- if $controller.enabled }}
{{- $hardened := include "polydra.hardened" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "polydra.controllerName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.controllerLabels" . | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  # A full cluster has no room for an extra replica, so an old replica goes first.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {{- include "polydra.controllerSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "polydra.controllerLabelsWith" (list . $controller.podLabels) | nindent 8 }}
      annotations:
        {{- $own := dict "polydra.dev/controller-config" (include "polydra.controllerConfig" .) }}
        {{- range $name, $profile := $controller.wiring.profiles }}
        {{- $_ := set $own (print "wiring.polydra.dev/" $name) (toYaml $profile) }}
        {{- end }}
        {{- $scrape := dict "prometheus.io/scrape" (include "polydra.scrapedByAnnotation" .) "prometheus.io/port" (int $controller.metricsPort | toString) }}
        {{- merge $own ($controller.podAnnotations | default dict) $scrape | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "polydra.controllerAccount" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      nodeSelector:
        {{- include "polydra.nodeSelector" (list . $controller.nodeSelector) | nindent 8 }}
      {{- range $key, $value := merge (pick $controller "priorityClassName" "tolerations") (include "polydra.affinity" (list . $controller.affinity) | fromJson) (include "polydra.imagePullSecrets" . | fromJson) }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "polydra.controllerSelector" . | nindent 14 }}
      containers:
        - name: controller
          image: {{ include "polydra.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [polydra-controller, run, --config, /etc/polydra-controller/config.toml]
          resources: {{- include "polydra.resources" (list . $controller.resources) | nindent 12 }}
          {{- range $key, $value := pick $controller "env" "envFrom" }}
          {{- if $value }}
          {{- dict $key $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ int $controller.metricsPort }}}
            {{- if include "polydra.anyWebhook" . }}
            - {name: wiring, containerPort: {{ int $controller.wiring.port }}}
            {{- end }}
          {{- if and (include "polydra.anyWebhook" .) (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
          # The API server goes on calling a replica for a moment after it is told to stop.
          lifecycle:
            preStop: {sleep: {seconds: 2}}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe:
            httpGet: {path: /healthz, port: metrics{{ if $hardened }}, scheme: HTTPS{{ end }}}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics{{ if $hardened }}, scheme: HTTPS{{ end }}}
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/polydra-controller, readOnly: true}
            {{- if $hardened }}
            {{- include "polydra.certificateMount" . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if $hardened }}
        {{- include "polydra.certificateVolume" . | nindent 8 }}
        {{- end }}
        - name: config
          downwardAPI:
            items:
              - path: config.toml
                fieldRef: {fieldPath: "metadata.annotations['polydra.dev/controller-config']"}
              {{- range $name, $_ := $controller.wiring.profiles }}
              - path: profiles/{{ $name }}.yaml
                fieldRef: {fieldPath: "metadata.annotations['wiring.polydra.dev/{{ $name }}']"}
              {{- end }}
{{- if .Values.metrics.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "polydra.controllerName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "polydra.controllerLabelsWith" (list . .Values.metrics.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "polydra.controllerSelector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.metrics.podMonitor.interval }}
      {{- if $hardened }}
      {{- include "polydra.scrapeCredentials" . | nindent 6 }}
      {{- end }}
{{- end }}
{{- end }}
