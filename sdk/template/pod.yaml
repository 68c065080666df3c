# kubectl logs acme
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: acme.example.com
spec:
  selectors:
    - cel:
        expression: device.driver == "acme.example.com"
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: one-acme-chip
spec:
  spec:
    devices:
      requests:
        - name: chip
          exactly: {deviceClassName: acme.example.com}
---
apiVersion: v1
kind: Pod
metadata:
  name: acme
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: chip, resourceClaimTemplateName: one-acme-chip}
  containers:
    - name: main
      image: busybox:stable
      command: [sh, -c, "ls /dev/acme*; env | grep ^ACME_"]
      resources:
        claims: [{name: chip}]
