{{- if .Values.kubeletPlugin.enabled }}
{{- $plan := include "polydra.plan" . | fromJson }}
{{- $mounts := include "polydra.hostMounts" . | fromJson }}
{{- $fixed := .Files.Get "files/agent-pod.yaml" | fromYaml }}
{{- $pod := .Values.kubeletPlugin }}
{{- $containers := $pod.containers }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "polydra.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "polydra.agentSelector" . | nindent 6 }}
  updateStrategy: {{- $pod.updateStrategy | default $fixed.updateStrategy | toYaml | nindent 4 }}
  template:
    metadata:
      labels:
        {{- include "polydra.labelsWith" (list . $pod.podLabels) | nindent 8 }}
      annotations:
        {{- /* Unlike a ConfigMap, an annotation changes with the pod, so an old agent never reads new settings. */}}
        {{- $own := dict "polydra.dev/config" (include "polydra.config" .) "kubectl.kubernetes.io/default-container" "agent" }}
        {{- merge $own ($pod.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "polydra.serviceAccount" . }}
      {{- omit $fixed.pod "securityContext" "volumes" | toYaml | nindent 6 }}
      hostNetwork: {{ $plan.hostNetwork }}
      dnsPolicy: {{ $plan.dnsPolicy }}
      securityContext:
        {{- mergeOverwrite $fixed.pod.securityContext ($pod.podSecurityContext | default dict) | toYaml | nindent 8 }}
      nodeSelector:
        {{- include "polydra.nodeSelector" (list . $pod.nodeSelector) | nindent 8 }}
      {{- range $key, $value := merge (pick $pod "priorityClassName" "tolerations") (include "polydra.affinity" (list . $pod.affinity) | fromJson) (include "polydra.imagePullSecrets" . | fromJson) }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if or $plan.copiesTpuEnv .Values.backendImages $containers.networkOptimizer.enabled }}
      initContainers:
        {{- if $containers.networkOptimizer.enabled }}
        {{- include "polydra.networkOptimizer" . | nindent 8 }}
        {{- end }}
        {{- if $plan.copiesTpuEnv }}
        {{- /* The file is copied so that neither the agent nor a vendor's backend sees the rest of /etc. */}}
        - name: copy-tpu-env
          image: {{ include "polydra.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - /usr/libexec/polydra/polydra-copy-if-present
            - {{ print "/host" $plan.tpuEnv | quote }}
            - {{ print "/polydra-copy/" (base $plan.tpuEnv) | quote }}
          securityContext:
            {{- include "polydra.securityContext" (dict "files" $.Files "capabilities" (list "DAC_OVERRIDE") "given" $containers.init.securityContext) | nindent 12 }}
          resources: {{- include "polydra.resources" (list . $containers.init.resources) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {{ (get $mounts "tpu-env-source").volumeMount | toJson }}
            - {name: tpu-env, mountPath: /polydra-copy}
        {{- end }}
        {{- range .Values.backendImages }}
        - name: backend-{{ .name }}
          image: {{ include "polydra.inRegistry" (list $ .image) | quote }}
          {{- with .pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [cp, -RLf, {{ .path | default "/usr/lib/dra-backends" | clean | quote }}, /polydra-copy/]
          securityContext:
            {{- /* It runs as the agent's user, since the agent loads no library that another user owns. */}}
            {{- $user := pick ($containers.plugin.securityContext | default dict) "runAsUser" "runAsNonRoot" }}
            {{- $rest := omit ($containers.init.securityContext | default dict) "runAsUser" "runAsNonRoot" }}
            {{- include "polydra.securityContext" (dict "files" $.Files "given" (merge $user $rest)) | nindent 12 }}
          resources: {{- include "polydra.resources" (list $ $containers.init.resources) | nindent 12 }}
          volumeMounts:
            - {name: backend-{{ .name }}, mountPath: /polydra-copy}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ $fixed.container.name }}
          image: {{ include "polydra.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- omit $fixed.container "name" "env" "volumeMounts" | toYaml | nindent 10 }}
          env:
            {{- toYaml $fixed.container.env | nindent 12 }}
            {{- $variables := list }}
            {{- range $containers.plugin.env }}{{ $variables = append $variables .name }}{{ end }}
            {{- if and $plan.sharesTmp (not (has "TMPDIR" $variables)) }}
            - {name: TMPDIR, value: {{ $plan.scratch }}}
            {{- end }}
            {{- with $containers.plugin.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          securityContext: {{- include "polydra.agentSecurityContext" . | nindent 12 }}
          resources: {{- include "polydra.resources" (list . $containers.plugin.resources) | nindent 12 }}
          volumeMounts:
            {{- toYaml $fixed.container.volumeMounts | nindent 12 }}
            - {name: tmp, mountPath: {{ $plan.scratch }}}
            {{- if $plan.hardened }}
            {{- include "polydra.certificateMount" . | nindent 12 }}
            {{- end }}
            {{- if $plan.copiesTpuEnv }}
            - {name: tpu-env, mountPath: {{ print "/host" (dir $plan.tpuEnv) | quote }}, readOnly: true}
            {{- end }}
            {{- range omit $mounts "tpu-env-source" }}
            - {{ toJson .volumeMount }}
            {{- end }}
            {{- range .Values.backendImages }}
            {{- $copy := base (.path | default "dra-backends") }}
            # Only the copy is mounted: anyone can write to an emptyDir's top, so the agent would refuse it.
            - name: backend-{{ .name }}
              mountPath: {{ printf "/backends/%s/%s" .name $copy | quote }}
              subPath: {{ quote $copy }}
              readOnly: true
            {{- end }}
            {{- with $containers.plugin.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if $containers.logCollector.enabled }}
        {{- include "polydra.logCollector" . | nindent 8 }}
        {{- end }}
        {{- if $containers.vbarControlAgent.enabled }}
        {{- include "polydra.vbarControlAgent" . | nindent 8 }}
        {{- end }}
      volumes:
        {{- toYaml $fixed.pod.volumes | nindent 8 }}
        {{- if $plan.hardened }}
        {{- include "polydra.certificateVolume" . | nindent 8 }}
        {{- end }}
        {{- if $plan.copiesTpuEnv }}
        - name: tpu-env
          emptyDir: {}
        {{- end }}
        {{- range $name, $mount := $mounts }}
        - name: {{ $name }}
          hostPath: {{ toJson $mount.hostPath }}
        {{- end }}
        {{- range .Values.backendImages }}
        - name: backend-{{ .name }}
          emptyDir: {}
        {{- end }}
        {{- if $containers.networkOptimizer.enabled }}
        {{- range list "sys" "proc" }}
        - name: optimizer-{{ . }}
          hostPath: {path: /{{ . }}, type: Directory}
        {{- end }}
        {{- end }}
        {{- with $pod.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
