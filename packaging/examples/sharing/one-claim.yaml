# Three pods name one claim, and so all get its chip.
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: one-claim
spec:
  devices:
    requests:
      - name: chip
        exactly: {deviceClassName: fake.polydra.dev}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: one-claim
spec:
  replicas: 3
  selector:
    matchLabels: {app: one-claim}
  template:
    metadata:
      labels: {app: one-claim}
    spec:
      terminationGracePeriodSeconds: 1
      resourceClaims:
        - {name: chip, resourceClaimName: one-claim}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            claims: [{name: chip}]
