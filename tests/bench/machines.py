"""The simulated hardware of a node, and what its vendor's own driver needs to run on it."""

import os
import stat
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import UNUSED_MAJOR, ClusterNode
from harness.node import Node
from harness.nvidia_host import NVIDIA, OPERATOR_ROOT, NvidiaHost
from harness.simulated_host import SimulatedHost
from harness.tpu_host import TpuHost
from harness.tpu_node import TPU

CHIPS, GPUS = 4, 8
TPU_ENV = (
    "ACCELERATOR_TYPE: 'v4-8'\nCHIPS_PER_HOST_BOUNDS: '2,2,1'\nTOPOLOGY: '2x2x1'\nWORKER_ID: '0'\n"
)


class Machine(ABC):
    driver: str
    devices: tuple[str, ...]
    nodes: tuple[str, ...]  # Those that a pod with all devices sees.
    claim_sizes: tuple[int, ...]
    covers: tuple[str, ...] = ()  # What the peer reads besides the paths that are always covered.
    mock: "Mock | None" = None

    @abstractmethod
    def simulate(self, node: Node) -> SimulatedHost:
        """On the cluster's node, the runtime finds the devices too."""

    def peer_environment(self, _host: SimulatedHost) -> dict[str, str]:
        return {}


class Tpus(Machine):
    driver = TPU
    devices = tuple(f"accel{n}" for n in range(CHIPS))
    nodes = tuple(f"/dev/{name}" for name in devices)
    claim_sizes = (CHIPS,)

    def simulate(self, node: Node) -> TpuHost:
        host = TpuHost(node.host_root, "v4", CHIPS)
        host.write_tpu_env(TPU_ENV)
        for chip, name in enumerate(self.nodes):
            host.path(name).unlink()
            os.mknod(host.path(name), stat.S_IFCHR | 0o666, os.makedev(UNUSED_MAJOR, chip))
            if isinstance(node, ClusterNode):
                node.make_node(name, chip)
        return host


@dataclass(frozen=True)
class Mock:
    """NVIDIA's mock of NVML, and its profile of eight H100s."""

    library: Path
    profile: Path


@dataclass
class Gpus(Machine):
    """Under the GPU Operator's driver root. Without a mock, NVML is that of the tests."""

    mock: Mock | None = None
    peer_hook: Path | None = None

    driver = NVIDIA
    devices = tuple(f"gpu-{n}" for n in range(GPUS))
    nodes = tuple(f"/dev/nvidia{n}" for n in range(GPUS))
    claim_sizes = (1, GPUS)
    covers = ("/sys/bus/pci", "/sys/devices")

    def simulate(self, node: Node) -> NvidiaHost:
        host = NvidiaHost(node.host_root, "h100", GPUS, driver_root=OPERATOR_ROOT, real_nodes=True)
        for gpu in host.gpus:  # The peer finds a GPU's NUMA node only if this file exists too.
            host.write(f"sys/bus/pci/devices/{gpu['pci']}/resource", "0x0 0x0 0x0\n")
        if self.mock:
            (nvml,) = host.root.rglob(f"libnvidia-ml.so.{host.version}")
            nvml.write_bytes(self.mock.library.read_bytes())
            # The mock looks for its profile relative to its own file.
            host.write(host.in_root("/usr/config/config.yaml"), self.mock.profile.read_text())
        if isinstance(node, ClusterNode):
            host.show_to_runtime()
        return host

    def peer_environment(self, host: SimulatedHost) -> dict[str, str]:
        return {
            "NVIDIA_DRIVER_ROOT": OPERATOR_ROOT,
            "DRIVER_ROOT_CTR_PATH": str(host.path(OPERATOR_ROOT)),
            "NVIDIA_CDI_HOOK_PATH": str(self.peer_hook),
            "IMAGE_NAME": "localhost/unused",  # It is required, but only MPS uses it.
        }
