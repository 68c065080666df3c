# By backend. The first class has the driver's name.
tpu:
  - name: tpu.google.com
    extendedResourceName: google.com/tpu
tt:
  - name: tenstorrent.com
    selector: device.attributes["tenstorrent.com"].unit == "chip"
    extendedResourceName: tenstorrent.com/chip
  - name: tray.tenstorrent.com
    selector: device.attributes["tenstorrent.com"].unit == "tray"
    extendedResourceName: tenstorrent.com/tray
  - name: board.tenstorrent.com
    selector: device.attributes["tenstorrent.com"].unit == "board"
    extendedResourceName: tenstorrent.com/board
  - name: mesh.tenstorrent.com
    selector: device.attributes["tenstorrent.com"].unit == "mesh"
    extendedResourceName: tenstorrent.com/mesh
furiosa:
  - name: npu.furiosa.ai
    selector: device.attributes["npu.furiosa.ai"].coreCount == 8
    extendedResourceName: furiosa.ai/rngd
  - name: 4core.npu.furiosa.ai
    selector: device.attributes["npu.furiosa.ai"].coreCount == 4
  - name: 2core.npu.furiosa.ai
    selector: device.attributes["npu.furiosa.ai"].coreCount == 2
  - name: 1core.npu.furiosa.ai
    selector: device.attributes["npu.furiosa.ai"].coreCount == 1
nvidia:
  - name: gpu.nvidia.com
    selector: device.attributes["gpu.nvidia.com"].type == "gpu"
    extendedResourceName: nvidia.com/gpu
  - name: mig.nvidia.com
    selector: device.attributes["gpu.nvidia.com"].type == "mig"
amd:
  - name: gpu.amd.com
  # A limit must not get a partition that is made on demand. Only those have no cardIndex.
  - name: static.gpu.amd.com
    selector: device.attributes["gpu.amd.com"].type == "amdgpu" || has(device.attributes["gpu.amd.com"].cardIndex)
    extendedResourceName: amd.com/gpu
fake:
  - name: fake.polydra.dev
    selector: device.attributes["fake.polydra.dev"].unit == "chip"
    extendedResourceName: polydra.dev/fake
