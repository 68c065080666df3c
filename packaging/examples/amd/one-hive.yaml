# Four whole GPUs that xGMI links directly.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: amd-one-hive
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.amd.com
            count: 4
            selectors:
              - cel:
                  expression: device.attributes["gpu.amd.com"].type == "amdgpu"
      constraints:
        - matchAttribute: gpu.amd.com/xgmiHive
---
apiVersion: v1
kind: Pod
metadata:
  name: amd-one-hive
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1000, runAsGroup: 1000}
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: amd-one-hive}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, -l, /dev/kfd, /dev/dri]
      resources:
        claims:
          - name: gpus
