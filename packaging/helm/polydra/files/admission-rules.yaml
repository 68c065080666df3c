# What an agent may write, as CEL. variables.node is the node that its token names.
slices:
  resource: resourceslices
  operations: [CREATE, UPDATE, DELETE]
  validations:
    - expression: >-
        [object, oldObject].all(slice, slice == null ||
        slice.spec.?nodeName.orValue("") == variables.node)
      refusal: may write only the ResourceSlices of that node
    # A pool's highest generation hides its other slices, whichever node they name.
    - expression: object == null || object.spec.pool.name == variables.node
      refusal: may publish only the pool of that name

claim-status:
  resource: resourceclaims/status
  operations: [UPDATE]
  variables:
    - name: before
      expression: oldObject.?status.?devices.orValue([]).filter(d, d.pool != variables.node)
    - name: after
      expression: object.?status.?devices.orValue([]).filter(d, d.pool != variables.node)
  validations:
    # By exclusion, so that it covers fields that Kubernetes adds later.
    - expression: >-
        [object, oldObject].all(claim, claim.?status.orValue({}).all(field, field == "devices" ||
        object.?status[?field] == oldObject.?status[?field]))
      refusal: may change nothing in the status of a claim but its devices
    - expression: >-
        variables.before.all(d, d in variables.after) &&
        variables.after.all(d, d in variables.before)
      refusal: may describe only the devices in the pool of that name
