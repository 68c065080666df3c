# Four TPU chips, eight Tenstorrent chips and one Furiosa card, in any form. It needs policies.yaml,
# which knows it by its name.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: devices
spec:
  hard:
    tpu.google.com.deviceclass.resource.k8s.io/devices: 4
    tenstorrent.com.deviceclass.resource.k8s.io/devices: 8
    npu.furiosa.ai.deviceclass.resource.k8s.io/devices: 1

    # The other sizes that the namespace may use. They also count towards the numbers above.
    board.tenstorrent.com.deviceclass.resource.k8s.io/devices: 4
    tray.tenstorrent.com.deviceclass.resource.k8s.io/devices: 1
    mesh.tenstorrent.com.deviceclass.resource.k8s.io/devices: 1
    4core.npu.furiosa.ai.deviceclass.resource.k8s.io/devices: 2
    2core.npu.furiosa.ai.deviceclass.resource.k8s.io/devices: 4
    1core.npu.furiosa.ai.deviceclass.resource.k8s.io/devices: 8

    # A device plugin's devices have no claims, so only these count them.
    requests.google.com/tpu: 4
    requests.tenstorrent.com/chip: 8
    requests.furiosa.ai/rngd: 1
