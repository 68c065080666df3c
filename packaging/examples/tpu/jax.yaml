# JAX sums over every chip of one host: kubectl logs -f tpu-jax
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-jax
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly: {deviceClassName: tpu.google.com, allocationMode: All}
---
apiVersion: v1
kind: Pod
metadata:
  name: tpu-jax
spec:
  restartPolicy: Never
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
  resourceClaims:
    - {name: tpu, resourceClaimTemplateName: tpu-jax}
  containers:
    - name: jax
      image: python:3.12-slim
      command:
        - sh
        - -ec
        - |
          pip install --quiet "jax[tpu]"
          python - <<END
          import jax
          print(jax.devices())
          ones = jax.numpy.ones(jax.local_device_count())
          print("devices counted:", jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")(ones)[0])
          END
      env:
        # Fail, rather than fall back to the CPU.
        - {name: JAX_PLATFORMS, value: tpu}
      securityContext:
        # VFIO pins the memory that the chips read.
        capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}
      resources:
        claims: [{name: tpu}]
