"""A node whose agent has the NVIDIA backend, on a simulated machine."""

from typing import Any

from .api import Object
from .commands import Findings, listed
from .kubelet import Claim
from .node import Container, Node, opaque
from .nvidia_host import NVIDIA, OPERATOR_ROOT, NvidiaHost
from .waiting import wait_for


def gpu_config(kind: str = "GpuConfig", interval: str = "", **sharing: Any) -> Object:
    """The vendor's opaque parameters."""
    if interval:
        sharing.update(strategy="TimeSlicing", timeSlicingConfig={"interval": interval})
    return {"apiVersion": "resource.nvidia.com/v1beta1", "kind": kind, "sharing": sharing}


def plug_into_cluster(
    node: Node, model: str = "h100", count: int = 2, **settings: Any
) -> NvidiaHost:
    """For the real runtime, which looks for the driver's files at the machine's own paths."""
    host = NvidiaHost(node.host_root, model, count, driver_root=OPERATOR_ROOT, real_nodes=True)
    host.show_to_runtime()
    node.install("nvidia", **settings)
    return host


class NvidiaNode:
    def __init__(self, node: Node, model: str = "h100", count: int | None = 2, **more: Any) -> None:
        self.node, self.host = node, NvidiaHost(node.host_root, model, count, **more)

    def start(self, devices: int = 0, **settings: Any) -> None:
        """Waits until that many devices are published, if any."""
        settings.setdefault("health_interval_ms", 200)
        self.node.install("nvidia", **settings)
        self.node.start()
        if devices:
            self.wait_for_devices(devices)

    def wait_for_devices(self, count: int) -> None:
        self.node.wait_for_devices(count, NVIDIA)
        self.kubelet = self.node.kubelet(NVIDIA)

    def claim(self, *devices: str | Object, config: Object | None = None) -> Claim:
        configs = [opaque(config, NVIDIA)] if config else []
        return self.node.claim(*devices, driver=NVIDIA, config=configs)

    def container(self, claim: Claim) -> Container:
        return self.node.container(self.kubelet.prepare(claim))

    def wait_for_taints(self, taints: dict[str, str]) -> None:
        """Such as {"gpu-1": "unhealthy"}."""
        self.node.wait_for_taints(
            {name: f"{key}:NoSchedule" for name, key in taints.items()}, NVIDIA
        )

    def reasons(self) -> dict[str, str]:
        devices = listed(self.node.command("devices", "-o", "json"))
        return {one["name"]: one["reason"] for one in devices if one["health"] != "healthy"}

    def wait_for_reason(self, device: str, text: str) -> None:
        wait_for(lambda: text in self.reasons().get(device, ""), f"{device} to show {text!r}")

    def doctor(self) -> Findings:
        return Findings(self.node.command("doctor", "-o", "json"))
