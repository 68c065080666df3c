# These make a ResourceQuota named `devices` hold across DeviceClasses, and leave namespaces without
# one alone. They need Kubernetes 1.34. docs/quotas.md explains them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: device-quota-classes
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ResourceQuota}
  matchConstraints:
    resourceRules:
      # A claim's spec cannot change. Claims from templates and for limits are created here too.
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [resourceclaims]}
  variables:
    # For each request, the list of its alternatives.
    - name: requests
      expression: >-
        object.spec.?devices.?requests.orValue([]).map(r,
        has(r.exactly) ? dyn([r.exactly]) : dyn(r.firstAvailable))
    - name: unlisted
      expression: >-
        variables.requests.map(r, r.map(one, one.deviceClassName).filter(class,
        !(class + ".deviceclass.resource.k8s.io/devices" in params.spec.?hard.orValue({})))
        ).filter(classes, size(classes) > 0)
  validations:
    - expression: size(variables.unlisted) == 0
      reason: Forbidden
      messageExpression: >-
        "the ResourceQuota devices does not list the DeviceClass " + variables.unlisted[0][0] +
        "; use a class that it lists"
    # A quota counts a share as 1, even if it asks for all of a device's memory.
    - expression: variables.requests.all(r, r.all(one, !has(one.capacity)))
      reason: Forbidden
      message: the ResourceQuota devices counts equal shares; remove capacity from the request
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: device-quota-classes
spec:
  policyName: device-quota-classes
  paramRef: {name: devices, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
# The API server admits a claim only once it has written the new usage to the quota's status. Checking
# that write, and not the claim, means that claims which arrive together cannot all pass on old numbers.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: device-quota-total
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [resourcequotas/status]
        resourceNames: [devices]
  matchConditions:
    # The controller manager must stay free to record what exists, even if that is too much.
    - name: is-an-admission
      expression: request.userInfo.username == "system:apiserver"
  variables:
    # For each class of whole chips, the size of every class of the same hardware, in any one unit.
    # A MIG device counts as the largest that its class can give, which is all of a GPU.
    # `kubectl polydra why` has a copy of this table.
    - name: sizes
      expression: >-
        {
          "gpu.amd.com": {"gpu.amd.com": 1, "static.gpu.amd.com": 1},
          "gpu.nvidia.com": {"gpu.nvidia.com": 1, "mig.nvidia.com": 1},
          "npu.furiosa.ai": {
            "npu.furiosa.ai": 8, "4core.npu.furiosa.ai": 4, "2core.npu.furiosa.ai": 2, "1core.npu.furiosa.ai": 1},
          "tenstorrent.com": {
            "tenstorrent.com": 1, "board.tenstorrent.com": 2, "tray.tenstorrent.com": 8, "mesh.tenstorrent.com": 8}
        }
    - name: suffix
      expression: '".deviceclass.resource.k8s.io/devices"'
    # Of the status before and after, how much of each kind of hardware is used.
    - name: totals
      expression: >-
        [oldObject, object].map(quota, variables.sizes.transformMap(whole, sizes, sizes.map(class,
        sizes[class] * quantity(string(quota.status.?used[?(class + variables.suffix)].orValue("0"))).asInteger()
        ).sum()))
    - name: exceeded
      expression: >-
        variables.sizes.filter(whole, whole + variables.suffix in object.status.hard &&
        variables.totals[1][whole] > variables.totals[0][whole] &&
        variables.totals[1][whole] > variables.sizes[whole][whole] *
        quantity(string(object.status.hard[whole + variables.suffix])).asInteger())
  validations:
    - expression: size(variables.exceeded) == 0
      reason: Forbidden
      messageExpression: >-
        "exceeded quota: devices of all sizes would add up to more than " +
        string(object.status.hard[variables.exceeded[0] + variables.suffix]) + " of " + variables.exceeded[0]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: device-quota-total
spec:
  policyName: device-quota-total
  validationActions: [Deny]
---
# Without its finalizer, a claim can be deleted, and so leave the quota, while its pod keeps the devices.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: device-quota-finalizer
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ResourceQuota}
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [resourceclaims]}
  matchConditions:
    - name: unprotects-an-allocated-claim
      expression: >-
        oldObject.?status.?allocation.hasValue() &&
        "resource.kubernetes.io/delete-protection" in oldObject.metadata.?finalizers.orValue([]) &&
        !("resource.kubernetes.io/delete-protection" in object.metadata.?finalizers.orValue([]))
  validations:
    # The controller manager deallocates a claim first, but a scheduler that drops its claim for a pod's
    # limits does not. Whoever may write a claim's status could deallocate it anyway.
    - expression: >-
        authorizer.group("resource.k8s.io").resource("resourceclaims").subresource("status")
        .namespace(request.namespace).name(request.name).check("update").allowed()
      reason: Forbidden
      message: the ResourceQuota devices counts this claim, which keeps its finalizer while it is allocated; delete its pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: device-quota-finalizer
spec:
  policyName: device-quota-finalizer
  paramRef: {name: devices, parameterNotFoundAction: Allow}
  validationActions: [Deny]
