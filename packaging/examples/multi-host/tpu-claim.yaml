# For the TPU examples beside it: a whole host, whose worker id and host names are left
# to the webhook.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-wired
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly: {deviceClassName: tpu.google.com, allocationMode: All}
      config:
        - opaque:
            driver: tpu.google.com
            parameters:
              omit_env: [TPU_WORKER_ID, TPU_WORKER_HOSTNAMES]
