# One host of a larger v5e or v6e slice, used as a 2x2 slice of its own. For a sub-slice of several
# hosts, give each pod of a Job this claim with that shape, and let the rank-injection webhook number
# the pods.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-sub-slice
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly:
            deviceClassName: tpu.google.com
            allocationMode: All
      config:
        - opaque:
            driver: tpu.google.com
            parameters:
              slice_topology: 2x2
---
apiVersion: v1
kind: Pod
metadata:
  name: tpu-sub-slice
  annotations:
    # This is for GKE's own components. The driver reads only the claim's parameter.
    cloud.google.com/gke-tpu-slice-topology: 2x2
spec:
  restartPolicy: Never
  tolerations:
    - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
  resourceClaims:
    - {name: tpu, resourceClaimTemplateName: tpu-sub-slice}
  containers:
    - name: show
      image: busybox:1.36
      command: [sh, -c, "env | grep TPU_ | sort; find /dev -name 'accel*' -o -path '/dev/vfio/*'"]
      resources:
        claims:
          - name: tpu
