# A MIG device of one profile: one that exists, or with mig_on_demand, one that is made for this pod.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: nvidia-mig
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: mig.nvidia.com
            selectors:
              - cel:
                  expression: device.attributes["gpu.nvidia.com"].profile == "1g.10gb"
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-mig
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: nvidia-mig}
  containers:
    - name: show
      image: debian:12-slim
      command: [nvidia-smi, -L]
      resources:
        claims:
          - name: gpus
