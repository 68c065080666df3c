# Two CPX partitions of one GPU: one that is in that mode, or any free one with partition_on_demand.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: amd-two-partitions
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.amd.com
            count: 2
            selectors:
              - cel:
                  # A GPU that cannot be split has no such attribute.
                  expression: >-
                    has(device.attributes["gpu.amd.com"].computePartition) &&
                    device.attributes["gpu.amd.com"].computePartition == "cpx"
      constraints:
        - matchAttribute: gpu.amd.com/uniqueID
---
apiVersion: v1
kind: Pod
metadata:
  name: amd-two-partitions
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1000, runAsGroup: 1000}
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: amd-two-partitions}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, -l, /dev/kfd, /dev/dri]
      resources:
        claims:
          - name: gpus
