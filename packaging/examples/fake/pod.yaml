# kubectl logs two-fake-chips
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-fake-chips
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly: {deviceClassName: fake.polydra.dev, count: 2}
      config:
        - opaque:
            driver: fake.polydra.dev
            parameters: {note: hello}
---
apiVersion: v1
kind: Pod
metadata:
  name: two-fake-chips
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: chips, resourceClaimTemplateName: two-fake-chips}
  containers:
    - name: main
      image: busybox
      command: [sh, -c, "ls /dev/fake; env | grep ^FAKE_"]
      resources:
        claims: [{name: chips}]
