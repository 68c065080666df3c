# Any one chip. An n300 counts as one, and brings its second chip along.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tt-one-chip
spec:
  spec:
    devices:
      requests:
        - name: devices
          exactly:
            deviceClassName: tenstorrent.com
---
apiVersion: v1
kind: Pod
metadata:
  name: tt-one-chip
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: tt-one-chip}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, /dev/tenstorrent]
      resources:
        # A page for each chip, and an n300 has two. Nodes with an IOMMU need none.
        limits:
          hugepages-1Gi: 2Gi
        # Kubernetes takes a hugepage limit only beside a request for CPU or memory.
        requests:
          cpu: 100m
        claims:
          - name: devices
