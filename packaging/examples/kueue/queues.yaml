apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: any
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: accelerators
spec:
  namespaceSelector: {}
  resourceGroups:
    # Kueue admits no job that asks for a resource which is not listed, so cpu and memory are too.
    - coveredResources: [cpu, memory, google.com/tpu, furiosa.ai/cores,
        tenstorrent.com/chip, tenstorrent.com/board, tenstorrent.com/tray, tenstorrent.com/mesh]
      flavors:
        - name: any
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 256Gi}
            - {name: google.com/tpu, nominalQuota: 4}
            - {name: furiosa.ai/cores, nominalQuota: 8}
            # These four divide the hardware between them: here, the 32 chips of one Galaxy.
            - {name: tenstorrent.com/chip, nominalQuota: 8}
            - {name: tenstorrent.com/board, nominalQuota: 0}
            - {name: tenstorrent.com/tray, nominalQuota: 3}
            - {name: tenstorrent.com/mesh, nominalQuota: 0}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: accelerators
spec:
  clusterQueue: accelerators
