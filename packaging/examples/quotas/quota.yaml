# Four TPU chips, eight Tenstorrent chips, one Furiosa card, two NVIDIA GPUs and two AMD GPUs, in any
# form. It needs policies.yaml, which knows it by its name.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: devices
spec:
  hard:
    tpu.google.com.deviceclass.resource.k8s.io/devices: 4
    tenstorrent.com.deviceclass.resource.k8s.io/devices: 8
    npu.furiosa.ai.deviceclass.resource.k8s.io/devices: 1
    gpu.nvidia.com.deviceclass.resource.k8s.io/devices: 2
    # This class has partitions too, and each counts as a whole GPU.
    gpu.amd.com.deviceclass.resource.k8s.io/devices: 2

    # The other sizes that the namespace may use. They also count towards the numbers above.
    board.tenstorrent.com.deviceclass.resource.k8s.io/devices: 4
    tray.tenstorrent.com.deviceclass.resource.k8s.io/devices: 1
    mesh.tenstorrent.com.deviceclass.resource.k8s.io/devices: 1
    4core.npu.furiosa.ai.deviceclass.resource.k8s.io/devices: 2
    2core.npu.furiosa.ai.deviceclass.resource.k8s.io/devices: 4
    1core.npu.furiosa.ai.deviceclass.resource.k8s.io/devices: 8
    # A MIG device of any profile counts as a whole GPU.
    mig.nvidia.com.deviceclass.resource.k8s.io/devices: 2
    # The class of the limit amd.com/gpu.
    static.gpu.amd.com.deviceclass.resource.k8s.io/devices: 2

    # A device plugin's devices have no claims, so only these count them.
    requests.google.com/tpu: 4
    requests.tenstorrent.com/chip: 8
    requests.furiosa.ai/rngd: 1
    requests.nvidia.com/gpu: 2
    requests.amd.com/gpu: 2
