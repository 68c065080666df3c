# A Ray cluster whose workers are one v6e slice of four hosts. Install KubeRay 1.6 or later and apply
# tpu-claim.yaml first.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
spec:
  headGroupSpec:
    template:
      spec:
        containers:
          - {name: ray, image: "rayproject/ray:2.54.0"}
  workerGroupSpecs:
    - groupName: slice
      replicas: 1
      numOfHosts: 4
      template:
        metadata:
          labels:
            polydra.dev/wiring: tpu
        spec:
          nodeSelector:
            cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
            cloud.google.com/gke-tpu-topology: 4x4
          tolerations:
            - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
          affinity:
            # Keeps the hosts of each replica on one slice.
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: cloud.google.com/gke-nodepool
                  labelSelector: {}
                  matchLabelKeys: [ray.io/cluster, ray.io/worker-group-replica-name]
          resourceClaims:
            - {name: tpu, resourceClaimTemplateName: tpu-wired}
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              securityContext:
                # libtpu needs these, since VFIO pins the memory that the chips read.
                capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}
              resources:
                claims: [{name: tpu}]
