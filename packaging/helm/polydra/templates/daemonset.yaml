{{- if .Values.kubeletPlugin.enabled }}
{{- $plan := include "polydra.plan" . | fromJson }}
{{- $mounts := include "polydra.hostMounts" . | fromJson }}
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
  updateStrategy:
    {{- if $pod.updateStrategy }}
    {{- toYaml $pod.updateStrategy | nindent 4 }}
    {{- else }}
    {{- /* A second agent would preempt a pod on a node that is at its pod limit. */}}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
    {{- end }}
  template:
    metadata:
      labels:
        {{- include "polydra.labelsWith" (list . $pod.podLabels) | nindent 8 }}
      annotations:
        {{- /* Unlike a ConfigMap, this changes with the pod: an old agent never meets new settings. */}}
        {{- $own := dict "polydra.dev/config" (include "polydra.config" .) "kubectl.kubernetes.io/default-container" "agent" }}
        {{- merge $own ($pod.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "polydra.serviceAccount" . }}
      # The token is for the agent alone, not for other people's images.
      automountServiceAccountToken: false
      # A Service named like a backend would otherwise set that backend's variables.
      enableServiceLinks: false
      hostNetwork: {{ $plan.hostNetwork }}
      dnsPolicy: {{ $plan.hostNetwork | ternary "Default" "ClusterFirst" }}
      {{- /* SELinux keeps an ordinary container from the kubelet's directories. */}}
      securityContext:
        {{- mergeOverwrite (dict "seLinuxOptions" (dict "type" "spc_t")) ($pod.podSecurityContext | default dict) | toYaml | nindent 8 }}
      nodeSelector:
        {{- include "polydra.nodeSelector" (list . $pod.nodeSelector) | nindent 8 }}
      {{- range $key, $value := merge (pick $pod "priorityClassName" "affinity" "tolerations") (include "polydra.imagePullSecrets" . | fromJson) }}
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
        {{- /* So that neither the agent nor a vendor's backend sees the rest of /etc. */}}
        - name: copy-tpu-env
          image: {{ include "polydra.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - /usr/libexec/polydra/polydra-copy-if-present
            - {{ print "/host" $plan.tpuEnv | quote }}
            - {{ print "/polydra-copy/" (base $plan.tpuEnv) | quote }}
          securityContext:
            {{- include "polydra.securityContext" (dict "capabilities" (list "DAC_OVERRIDE") "given" $containers.init.securityContext) | nindent 12 }}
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
            {{- /* As the agent's user, since the agent loads no library that another user owns. */}}
            {{- $user := pick ($containers.plugin.securityContext | default dict) "runAsUser" "runAsNonRoot" }}
            {{- $rest := omit ($containers.init.securityContext | default dict) "runAsUser" "runAsNonRoot" }}
            {{- include "polydra.securityContext" (dict "given" (merge $user $rest)) | nindent 12 }}
          resources: {{- include "polydra.resources" (list $ $containers.init.resources) | nindent 12 }}
          volumeMounts:
            - {name: backend-{{ .name }}, mountPath: /polydra-copy}
        {{- end }}
      {{- end }}
      containers:
        # No port is declared: on the host's network it would keep a second agent off the node.
        - name: agent
          image: {{ include "polydra.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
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
          terminationMessagePolicy: FallbackToLogsOnError
          # Not over HTTP: two agents on the host's network share the port, and either may answer.
          startupProbe:
            exec: {command: [polydra, probe]}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 120
          livenessProbe:
            exec: {command: [polydra, probe]}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            exec: {command: [polydra, probe, --ready]}
            periodSeconds: 5
            timeoutSeconds: 10
          volumeMounts:
            - {name: config, mountPath: /etc/polydra, readOnly: true}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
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
            # Only the copy: anyone can write to an emptyDir's top, so the agent would refuse it.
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
        - name: config
          downwardAPI:
            items:
              - path: config.toml
                fieldRef: {fieldPath: "metadata.annotations['polydra.dev/config']"}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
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
