# Two devices of one Ethernet fabric. Only nodes that have fabric_address set can match.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tt-cabled-chips
spec:
  spec:
    devices:
      requests:
        - name: devices
          exactly:
            deviceClassName: tenstorrent.com
            count: 2
      constraints:
        - matchAttribute: tenstorrent.com/fabricGroup
---
apiVersion: v1
kind: Pod
metadata:
  name: tt-cabled-chips
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: tt-cabled-chips}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, /dev/tenstorrent]
      resources:
        # A page for each chip, and an n300 has two. Nodes with an IOMMU need none.
        limits:
          hugepages-1Gi: 4Gi
        # Kubernetes takes a hugepage limit only beside a request for CPU or memory.
        requests:
          cpu: 100m
        claims:
          - name: devices
