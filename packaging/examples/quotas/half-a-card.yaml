# Each `kubectl create -f` of this file makes another claim.
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  generateName: half-a-card-
spec:
  devices:
    requests:
      - name: cores
        exactly: {deviceClassName: 4core.npu.furiosa.ai}
