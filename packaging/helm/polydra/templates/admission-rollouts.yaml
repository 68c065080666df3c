{{- /* A cordon does not stop a pod that tolerates it. No pod starts with a claim that is not reserved
for it, though, so this refuses the scheduler's reservation. Each such Node is a parameter. */}}
{{- if include "polydra.withholdsDevices" . }}
{{- $name := printf "%s-rollouts" (include "polydra.fullname" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.controllerLabels" . | nindent 4 }}
spec:
  # A fault in this policy must not stop every claim of the cluster.
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: Node}
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [resourceclaims/status]
  matchConditions:
    - name: gains-a-holder
      expression: >-
        object.?status.?reservedFor.orValue([]).exists(holder,
        !(holder in oldObject.?status.?reservedFor.orValue([])))
    - name: is-no-validation
      expression: >-
        request.namespace != {{ .Release.Namespace | quote }} ||
        object.metadata.?labels[?"app.kubernetes.io/component"].orValue("") != "installer"
  validations:
    - expression: >-
        !params.spec.?unschedulable.orValue(false) ||
        !object.status.?allocation.?devices.?results.orValue([]).exists(device,
        device.pool == params.metadata.name &&
        device.driver == params.metadata.labels["polydra.dev/withheld-driver"])
      reason: Forbidden
      messageExpression: >-
        "the devices of " + params.metadata.name +
        " cannot be claimed until its driver or firmware rollout has ended"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.controllerLabels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
        - {key: polydra.dev/withheld-driver, operator: Exists}
        - {key: polydra.dev/rollout, operator: Exists}
{{- end }}
