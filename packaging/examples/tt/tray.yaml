# All eight chips of a Galaxy's tray. For both chips of a p300, use board.tenstorrent.com.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tt-tray
spec:
  spec:
    devices:
      requests:
        - name: devices
          exactly:
            deviceClassName: tray.tenstorrent.com
---
apiVersion: v1
kind: Pod
metadata:
  name: tt-tray
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: tt-tray}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, /dev/tenstorrent]
      resources:
        # A page for each chip. Nodes with an IOMMU need none.
        limits:
          hugepages-1Gi: 8Gi
        # Kubernetes takes a hugepage limit only beside a request for CPU or memory.
        requests:
          cpu: 100m
        claims:
          - name: devices
