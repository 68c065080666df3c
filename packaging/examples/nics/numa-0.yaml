# A constraint needs one name on both devices, so this selects the NUMA node under each driver's own.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: numa-0
spec:
  metadata:
    labels: {example: numa-0}
  spec:
    devices:
      requests:
        - name: chip
          exactly:
            deviceClassName: npu.furiosa.ai
            selectors:
              - cel:
                  expression: device.attributes["resource.kubernetes.io"].?numaNode.orValue(-1) == 0
        - name: nic
          exactly:
            deviceClassName: nic
            selectors:
              - cel:
                  expression: device.attributes["dra.net"].?numaNode.orValue(-1) == 0
---
apiVersion: v1
kind: Pod
metadata:
  name: numa-0
spec:
  terminationGracePeriodSeconds: 1
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: numa-0}
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, infinity]
      resources:
        claims: [{name: devices}]
