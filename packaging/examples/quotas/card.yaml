# Each `kubectl create -f` of this file makes another claim.
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  generateName: card-
spec:
  devices:
    requests:
      - name: card
        exactly: {deviceClassName: npu.furiosa.ai}
