"""The simulated machine on which a release wrote its state, and on which today's agent reads it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.api import SLICES, Api, Object
from harness.commands import listed
from harness.fabric_agent import FabricAgent, t3k
from harness.furiosa_host import FuriosaHost
from harness.metadata_server import MetadataServer
from harness.node import FAKE, Node
from harness.tpu_host import TpuHost
from harness.tpu_node import TPU
from harness.tt_host import TtHost

TT, FURIOSA = "tenstorrent.com", "npu.furiosa.ai"
DRIVERS = (FAKE, TPU, TT, FURIOSA)
BOOT_ID = "host/proc/sys/kernel/random/boot_id"
# In CDI specs this stands for the node's directory. No other stored file may hold that path.
ROOT_IN_SPECS = "/simulated-node"
# A TPU's uuid is derived from the name of its node, so the name is part of the fixture.
NODE_NAME = "released-node"

# Each of the TPU backend's four remote sources has a key in host.json, and each knows a fact that
# the others do not. The backend reads the Node's labels only because the others lack the topology.
METADATA = {
    "kube-labels": "cloud.google.com/gke-tpu-accelerator=tpu-v5p-slice",
    "tpu-env": "ENABLE_ICI_RESILIENCY: 'false'\n",
    "agent-worker-number": "1",
    "worker-network-endpoints": ",".join(f"a:b:10.0.0.{n + 1}" for n in range(16)),
}
NODE_LABELS = {"cloud.google.com/gke-tpu-topology": "4x4x4"}


@dataclass
class Machine:
    node: Node
    tpu: TpuHost
    tt: TtHost
    furiosa: FuriosaHost
    metadata: MetadataServer
    fabric: FabricAgent

    def start(self, *flags: str) -> None:
        self.node.start(*flags, GCE_METADATA_HOST=self.metadata.address)
        self.node.agent.wait_until_ready()

    def ask(self, *command: str) -> list[Object]:
        """Runs a command that lists something, and returns its JSON."""
        result = self.node.command(*command, "-o", "json", GCE_METADATA_HOST=self.metadata.address)
        return list(listed(result))

    def devices(self) -> dict[str, Object]:
        """What `polydra devices` says, by BACKEND/NAME."""
        return {f"{one['backend']}/{one['name']}": one for one in self.ask("devices")}

    def containers(self, prepared: list[Any]) -> Object:
        """For each request in a prepare's answer, its CDI ids and what they give a container."""
        containers = {}
        for request in {name for device in prepared for name in device.request_names}:
            devices = [one for one in prepared if request in one.request_names]
            container = vars(self.node.container(devices))
            if not container["metadata"]:  # The first release gave no such files.
                del container["metadata"]
            containers[request] = {
                "devices": sorted(one.device_name for one in devices),
                "cdi_ids": sorted({cdi_id for one in devices for cdi_id in one.cdi_device_ids}),
                **container,
            }
        return containers

    def restore(self, release: Path) -> Object:
        """Puts back the files that the release's agent left, and returns what it had answered."""
        root = self.node.root

        def for_this_node(file: Path) -> str:
            return file.read_text().replace(ROOT_IN_SPECS, str(root))

        for stored in sorted((release / "node").rglob("*")):
            target = root / stored.relative_to(release / "node")
            if stored.is_dir():
                target.mkdir(mode=0o755, exist_ok=True)
            else:
                shutil.copyfile(stored, target)
        for spec in self.node.specs():
            spec.write_text(for_this_node(spec))
        return dict(json.loads(for_this_node(release / "answers.json")))


@contextmanager
def simulated_machine(root: Path, api: Api) -> Iterator[Machine]:
    """A node with chips of every vendor, and all four backends. No agent runs yet."""
    node = Node(root, api, NODE_NAME)
    tpu = TpuHost(node.host_root, "v5p", 4)
    tt, furiosa = TtHost(node.host_root, "n300", 4), FuriosaHost(node.host_root, count=3)
    with ExitStack() as stack:
        api.create("/api/v1/nodes", {"metadata": {"name": NODE_NAME, "labels": NODE_LABELS}})
        stack.callback(api.delete, f"/api/v1/nodes/{NODE_NAME}")
        stack.callback(api.delete, f"{SLICES}?fieldSelector=spec.nodeName={NODE_NAME}")
        metadata = stack.enter_context(MetadataServer(METADATA))
        fabric = FabricAgent(t3k(tt))
        stack.callback(fabric.stop)
        stack.enter_context(tt.beating())
        stack.enter_context(furiosa.beating())
        stack.callback(node.close)
        node.config["metrics"] = {"interval_seconds": 1}
        node.install("fake", chips=8, partitions=2)
        node.install("tpu")
        node.install("tt", fabric_address=fabric.address, health_interval_ms=200)
        node.install("furiosa", partitions=[4], health_interval_ms=200)
        yield Machine(node, tpu, tt, furiosa, metadata, fabric)
