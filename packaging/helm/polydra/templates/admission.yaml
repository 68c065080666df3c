{{- /* RBAC cannot tell one node's agent from another's, but a pod's token names its node. */}}
{{- if and (include "polydra.anyDra" .) .Values.admissionPolicy.create }}
{{- range $subject, $policy := .Files.Get "files/admission-rules.yaml" | fromYaml }}
{{- $name := printf "%s-%s" (include "polydra.fullname" $) $subject }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.agentLabels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        operations: {{ toJson $policy.operations }}
        resources: [{{ $policy.resource }}]
  matchConditions:
    - name: is-an-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ $.Release.Namespace }}:{{ include "polydra.serviceAccount" $ }}"
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("")
    {{- with $policy.variables }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  validations:
    - expression: variables.node != ""
      reason: Forbidden
      message: this token names no node; use the token of a pod that is running on one
    {{- range $policy.validations }}
    - expression: {{ quote .expression }}
      reason: Forbidden
      messageExpression: {{ printf "'the agent of ' + variables.node + ' %s'" .refusal | quote }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.agentLabels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
