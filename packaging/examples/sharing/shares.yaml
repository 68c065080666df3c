# Four pods with a claim each. On a shared device, each claim takes one share.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: shares
spec:
  spec:
    devices:
      requests:
        - name: chip
          exactly: {deviceClassName: fake.polydra.dev}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shares
spec:
  replicas: 4
  selector:
    matchLabels: {app: shares}
  template:
    metadata:
      labels: {app: shares}
    spec:
      terminationGracePeriodSeconds: 1
      resourceClaims:
        - {name: chip, resourceClaimTemplateName: shares}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            claims: [{name: chip}]
