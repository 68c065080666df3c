# Eight chips that are linked as a 4x2 grid, on a Blackhole Galaxy of revision C. Only nodes that have
# fabric_address set can match.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tt-mesh
spec:
  spec:
    devices:
      requests:
        - name: devices
          exactly:
            deviceClassName: mesh.tenstorrent.com
---
apiVersion: v1
kind: Pod
metadata:
  name: tt-mesh
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: tt-mesh}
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
