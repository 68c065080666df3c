{{- /* The reporters run on every node, also where no agent does yet, since a config may select its
nodes by their labels. */}}
{{- if include "polydra.labelsNodes" . }}
{{- $plan := include "polydra.plan" . | fromJson }}
{{- $name := printf "%s-reporter" (include "polydra.fullname" .) }}
{{- $component := dict "app.kubernetes.io/component" "reporter" }}
{{- $labels := include "polydra.agentLabels" . | fromYaml | merge (deepCopy $component) }}
{{- $metadata := dict "name" $name "labels" $labels }}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $metadata }}
{{- if .Values.controller.installCRD }}
{{- $crd := .Files.Get "files/nodefeaturereports.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "labels" $labels }}
{{- /* A controller that is still running must not see the reports go when the job is turned off. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{ toYaml $crd }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $namespaced | nindent 2 }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [polydra.dev], resources: [nodefeaturereports], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- if .Values.admissionPolicy.create }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [polydra.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [nodefeaturereports]
  matchConditions:
    - name: is-a-reporter
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"
  validations:
    - expression: object.metadata.name in request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
      reason: Forbidden
      message: a reporter may write only the report of the node that its token names
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- toYaml $namespaced | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "polydra.agentSelector" . | fromYaml | merge (deepCopy $component) | toYaml | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seLinuxOptions: {type: spc_t}
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {{- include "polydra.nodeSelector" (list . dict) | nindent 8 }}
      {{- with (include "polydra.affinity" (list . dict) | fromJson).affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      tolerations: [{operator: Exists}]
      imagePullSecrets: {{ (include "polydra.imagePullSecrets" . | fromJson).imagePullSecrets | toJson }}
      containers:
        - name: reporter
          image: {{ include "polydra.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [polydra-controller, report-node, "--node-name=$(NODE_NAME)", --sys-dir=/host/sys, --feature-dir=/features]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            requests: {cpu: "0", memory: "0"}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            {{- if $plan.featuresDir }}
            - {name: features, mountPath: /features, readOnly: true}
            {{- end }}
      volumes:
        - name: sys
          hostPath: {path: {{ print .Values.hostPaths.root "/sys" | clean | quote }}, type: Directory}
        {{- with $plan.featuresDir }}
        - name: features
          hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
        {{- end }}
{{- end }}
