# One simulated Tenstorrent chip. Unlike a real workload it asks for no huge pages, which a kind
# node has only if its machine does.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tt-simulated
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly: {deviceClassName: tenstorrent.com}
---
apiVersion: v1
kind: Pod
metadata:
  name: tt-simulated
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: chips, resourceClaimTemplateName: tt-simulated}
  containers:
    - name: show
      image: busybox:1.36
      command: [ls, /dev/tenstorrent]
      resources:
        claims: [{name: chips}]
