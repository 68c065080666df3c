"""The TPU backend on a node with simulated chips."""

from pathlib import Path
from typing import Any

from .api import Object
from .kubelet import Claim, Kubelet
from .metadata_server import MetadataServer
from .node import Container, Node, opaque
from .tpu_host import TpuHost
from .waiting import wait_until_equal

TPU = "tpu.google.com"


class TpuNode:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.log_dir: Path = node.root / "tpu_logs"
        self.environment: dict[str, str] = {}
        self._kubelet: Kubelet | None = None

    def plug(self, chip: Any = "v6e", count: int = 4, **how: Any) -> TpuHost:
        return TpuHost(self.node.host_root, chip, count, **how)

    def use(self, server: MetadataServer) -> None:
        self.environment["GCE_METADATA_HOST"] = server.address

    def label(self, labels: dict[str, str | None]) -> None:
        self.node.api.patch(f"/api/v1/nodes/{self.node.name}", {"metadata": {"labels": labels}})

    def start(self, *flags: str, devices: int | None = None, **settings: Any) -> None:
        """Stops the last agent, if any. Waits until so many `devices` are published."""
        if self.node.agents:
            self.node.agent.stop()
        self._kubelet = None
        self.node.install("tpu", **settings)
        self.node.start(*flags, **self.environment)
        if devices is not None:
            self.node.wait_for_devices(devices, TPU)

    def serve(self, chip: Any = "v6e", count: int = 4, **settings: Any) -> TpuHost:
        host = self.plug(chip, count)
        self.start(devices=count, **settings)
        return host

    @property
    def kubelet(self) -> Kubelet:
        self._kubelet = self._kubelet or self.node.kubelet(TPU)
        return self._kubelet

    def attribute(self, name: str) -> Object:
        """By device; None where it is absent."""
        return {
            device: next(iter(entry["attributes"].get(name, {"": None}).values()))
            for device, entry in self.node.devices(TPU).items()
        }

    def wait_for_topology(self, topology: str | None) -> None:
        wait_until_equal(lambda: set(self.attribute("topology").values()), {topology})

    def wait_for_health(self, expected: dict[str, str]) -> None:
        """Such as {"1": "unhealthy"}; all others must be healthy."""
        taints = {name: f"{health}:NoSchedule" for name, health in expected.items()}
        self.node.wait_for_taints(taints, TPU)

    def reason(self, device: str) -> str:
        """What the kubelet is told about the device's health."""
        return str(next(self.kubelet.health())[device].message)

    def claim(self, *devices: str | Object, **parameters: Any) -> Claim:
        """Of every published device, unless some are named."""
        config = [opaque(parameters, TPU)] if parameters else []
        return self.node.claim(*(devices or self.node.devices(TPU)), driver=TPU, config=config)

    def container(self, *devices: str | Object, **parameters: Any) -> Container:
        """What such a claim gets. It is released again."""
        claim = self.claim(*devices, **parameters)
        container = self.node.container(self.kubelet.prepare(claim))
        self.kubelet.unprepare(claim)
        return container


def vfio(*groups: int | str) -> set[str]:
    """The nodes of a container that has these groups."""
    return {f"/dev/vfio/{name}" for name in (*groups, "vfio")}


def geometry(env: dict[str, str]) -> str:
    """The type, the topology, and the bounds of chips and of hosts."""
    names = ("ACCELERATOR_TYPE", "TOPOLOGY", "CHIPS_PER_HOST_BOUNDS", "HOST_BOUNDS")
    return " ".join(env.get(f"TPU_{name}", "-") for name in names)
