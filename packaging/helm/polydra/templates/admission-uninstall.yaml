{{- /* Helm shows no notes when it uninstalls, but it does print the API server's warnings. A hook
would need an image to run, and so could block the removal of a broken release. */}}
{{- $controller := .Values.controller }}
{{- if and $controller.enabled $controller.configs.enabled .Values.admissionPolicy.create (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := printf "%s-uninstall" (include "polydra.fullname" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.controllerLabels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: polydra.dev/v1alpha1, kind: AcceleratorConfig}
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [deployments]
        resourceNames: [{{ include "polydra.controllerName" . }}]
  validations:
    - expression: request.namespace != {{ .Release.Namespace | quote }}
      messageExpression: >-
        "the AcceleratorConfig " + params.metadata.name + " is left without a controller, so its status is out of date from now on. " +
        "Once the release is uninstalled, its agents cannot reach the API server, and taint no failed device. " +
        "Install the release again, or run: kubectl delete acceleratorconfig " + params.metadata.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "polydra.controllerLabels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Warn]
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
{{- end }}
