# One whole GPU, for a pod that is not root and has none of the host's groups.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: amd-one-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.amd.com
            selectors:
              - cel:
                  expression: device.attributes["gpu.amd.com"].type == "amdgpu"
---
apiVersion: v1
kind: Pod
metadata:
  name: amd-one-gpu
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1000, runAsGroup: 1000}
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: amd-one-gpu}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, -l, /dev/kfd, /dev/dri]
      resources:
        claims:
          - name: gpus
