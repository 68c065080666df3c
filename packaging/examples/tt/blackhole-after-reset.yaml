# A Blackhole chip that has just been reset. The node's reset setting must be on-request or always.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tt-blackhole-after-reset
spec:
  spec:
    devices:
      requests:
        - name: devices
          exactly:
            deviceClassName: tenstorrent.com
            selectors:
              - cel:
                  expression: device.attributes["tenstorrent.com"].chipArch == "blackhole"
      config:
        - opaque:
            driver: tenstorrent.com
            parameters: {reset: true}
---
apiVersion: v1
kind: Pod
metadata:
  name: tt-blackhole-after-reset
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: tt-blackhole-after-reset}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, /dev/tenstorrent]
      resources:
        # A page for each chip. Nodes with an IOMMU need none.
        limits:
          hugepages-1Gi: 1Gi
        # Kubernetes takes a hugepage limit only beside a request for CPU or memory.
        requests:
          cpu: 100m
        claims:
          - name: devices
