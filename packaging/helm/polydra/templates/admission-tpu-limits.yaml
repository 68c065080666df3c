{{- /* A pod that is refused here would be given chips, and then hold them without ever starting. */}}
{{- $wanted := and .Values.admissionPolicy.create (dig "tpuLimits" true .Values.admissionPolicy) }}
{{- if and $wanted (include "polydra.anyTpu" .) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := printf "%s-tpu-limits" (include "polydra.fullname" .) }}
{{- /* From 1.35 the scheduler makes an init container's chips out of several requests, and only the pod
says which. A pod that the controller has converted has no limit left. */}}
{{- $cannotJoin := and (eq .Values.mode "dra") (include "polydra.hardened" .) (semverCompare ">=1.35.0-0" .Capabilities.KubeVersion.Version) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: has-a-tpu-limit
      expression: {{ include "polydra.hasTpuLimit" . | quote }}
  variables:
    - name: names
      expression: {{ include "polydra.tpuLimitNames" . | quote }}
    - name: impossible
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).filter(c,
        variables.names.exists(name,
        !(string(c.?resources.?limits[?name].orValue("0")) in ["0", "1", "2", "4", "8"]))).map(c, c.name)
    {{- if eq .Values.mode "device-plugin" }}
    - name: splitting
      expression: >-
        object.spec.containers.filter(c,
        int(c.?resources.?limits[?"google.com/tpu"].orValue("0")) > 1 &&
        object.spec.?initContainers.orValue([]).exists(init, !has(init.restartPolicy) &&
        int(init.?resources.?limits[?"google.com/tpu"].orValue("0")) >
        int(c.resources.limits["google.com/tpu"]))).map(c, c.name)
    {{- else if $cannotJoin }}
    - name: joining
      expression: >-
        object.spec.?initContainers.orValue([]).filter(init, !has(init.restartPolicy) &&
        variables.names.exists(name, object.spec.containers.exists(c,
        int(c.?resources.?limits[?name].orValue("0")) > 0 &&
        int(init.?resources.?limits[?name].orValue("0")) > int(c.resources.limits[name])))).map(c, c.name)
    {{- end }}
  validations:
    - expression: size(variables.impossible) == 0
      messageExpression: >-
        "the container " + variables.impossible[0] + " asks for a number of TPU chips that no host " +
        "can give; chips work together only in blocks of 1, 2, 4 or 8"
    {{- if eq .Values.mode "device-plugin" }}
    - expression: size(variables.splitting) == 0
      messageExpression: >-
        "the container " + variables.splitting[0] + " asks for fewer TPU chips than an init " +
        "container. The kubelet would pick them at random from the init container's, without " +
        "asking the device plugin, which only Kubernetes can change; give both the same count"
    {{- else if $cannotJoin }}
    - expression: size(variables.joining) == 0
      messageExpression: >-
        "the init container " + variables.joining[0] + " asks for more TPU chips than a later " +
        "container, and would get wrong variables, since hardened agents cannot read pods; give " +
        "both the same count, use a ResourceClaim, or have the controller convert TPU limits"
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.agentLabels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
