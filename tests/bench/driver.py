"""One run of one contender, on a node of its own with simulated devices."""

import gzip
import os
import stat
import threading
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from harness.api import CLAIMS, Object
from harness.api_server import free_port
from harness.build import BACKENDS, POLYDRA
from harness.cluster import PODS
from harness.kubelet import Claim
from harness.node import FAKE, Node
from harness.simulated_host import SimulatedHost

from .machines import Machine
from .played_kubelet import PlayedKubelet
from .processes import family_of
from .sandbox import Sandbox
from .server import Server
from .slice_watch import SliceWatch
from .timing import Stopwatch

SCRAPE_SECONDS = 15


@dataclass(frozen=True)
class Contender:
    name: str
    peer_command: tuple[str, ...] = ()


OURS = Contender("polydra")


@dataclass(frozen=True)
class Surroundings:
    machine: Machine
    server: Server
    stopwatch: Stopwatch
    metadata_host: str
    disk: Path
    memory: Path  # For what a real node has in memory too: /dev, /sys, and specs in /run.


def polydra_command(node: Node, metrics_address: str, fake_chips: int = 0) -> list[str]:
    for backend in BACKENDS.glob("*.so"):
        node.install(backend.stem)
    node.config["backends"]["fake"]["chips"] = fake_chips
    node.config["kubernetes"] = {}
    node.config["metrics"] = {"listen": metrics_address}
    return [str(POLYDRA), "serve", "--config", str(node.write_config())]


def confine(
    command: list[str], node: Node, host: SimulatedHost, kubeconfig: Path, around: Surroundings
) -> Sandbox:
    environment = {
        "NODE_NAME": node.name,
        "KUBECONFIG": str(kubeconfig),
        "CDI_ROOT": str(node.cdi_dir),
        "KUBELET_REGISTRAR_DIRECTORY_PATH": str(node.kubelet_dir / "plugins_registry"),
        "KUBELET_PLUGINS_DIRECTORY_PATH": str(node.kubelet_dir / "plugins"),
        "GCE_METADATA_HOST": around.metadata_host,
        **around.machine.peer_environment(host),
    }
    covered = ("/sys/module", "/proc/sys", "/etc/tpu", "/dev", *around.machine.covers)
    stand_ins = {path: host.path(path) for path in covered}
    stand_ins["/tmp/tpu_logs"] = node.root / "tpu_logs"
    for directory in stand_ins.values():
        directory.mkdir(parents=True, exist_ok=True)
    for name in ("/dev/null", "/dev/urandom"):
        os.mknod(host.path(name), stat.S_IFCHR | 0o666, os.stat(name).st_rdev)
    return Sandbox(command, environment, stand_ins, node.root / "log")


class Driver:
    """Ready to start. With `fake_chips`, it is Polydra's fake backend that is driven."""

    def __init__(
        self, around: Surroundings, contender: Contender, name: str, audited: bool, fake_chips: int
    ) -> None:
        self.contender, self.name = contender, name
        self.api, self._stopwatch = around.server.api, around.stopwatch
        self.driver = FAKE if fake_chips else around.machine.driver
        self.devices = [f"chip-{n}" for n in range(fake_chips)] or list(around.machine.devices)
        self._allocated: dict[Claim, list[str]] = {}
        self._metrics_address = f"127.0.0.1:{free_port()}"
        self._ended = threading.Event()

        self.api.create("/api/v1/nodes", {"metadata": {"name": name}})
        for directory in (around.memory / name, around.disk / name):
            directory.mkdir()
        self.node = node = Node(around.memory / name, self.api, name)
        node.root = around.disk / name
        node.state_dir, node.kubelet_dir = node.root / "state", node.root / "kubelet"
        self.host = around.machine.simulate(node)
        kubeconfig = around.server.write_kubeconfig(node.root / "kubeconfig", name, audited)
        command = list(contender.peer_command) or polydra_command(
            node, self._metrics_address, fake_chips
        )
        with ExitStack() as parts:
            self.watch = parts.enter_context(closing(SliceWatch(self.api, name, self.driver)))
            self.kubelet = parts.enter_context(closing(PlayedKubelet(node, self.driver)))
            self.sandbox = confine(command, node, self.host, kubeconfig, around)
            parts.callback(self.sandbox.kill)
            self._parts = parts.pop_all()

    def start(self) -> None:
        self.started = self.sandbox.start()

    def wait_until_published(self) -> float:
        """The moment when all of its devices were in the API."""
        return self.watch.first(
            lambda usable: usable == set(self.devices), self.started, f"the devices of {self.name}"
        )

    def connect(self) -> None:
        """Plays the kubelet, and Prometheus."""
        self._socket = self.kubelet.register()
        self.wait_until_published()
        if self.contender == OURS:
            self.scrape()
            threading.Thread(target=self._keep_scraping, daemon=True).start()

    def scrape(self) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        # As Prometheus asks, since compressing is part of the cost.
        request = urllib.request.Request(f"http://{self._metrics_address}/metrics")
        request.add_header("Accept-Encoding", "gzip")
        with opener.open(request, timeout=30) as response:
            body, packed = response.read(), response.headers["Content-Encoding"] == "gzip"
        return str((gzip.decompress(body) if packed else body).decode())

    def _keep_scraping(self) -> None:
        while not self._ended.wait(SCRAPE_SECONDS):
            with suppress(OSError):  # It may just have been closed.
                self.scrape()

    def new_claims(self, allocations: list[list[str]]) -> list[Claim]:
        """One for each list of devices, as the scheduler leaves it."""
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(self._new_claim, allocations))

    def _new_claim(self, devices: list[str]) -> Claim:
        request = {"name": "chips", "exactly": {"deviceClassName": "any", "count": len(devices)}}
        body = {
            "metadata": {"name": f"c-{uuid.uuid4()}"},
            "spec": {"devices": {"requests": [request]}},
        }
        made = self.api.create(CLAIMS, body)["metadata"]
        result = {"request": "chips", "driver": self.driver, "pool": self.name}
        here = {"key": "metadata.name", "operator": "In", "values": [self.name]}
        status = {
            "allocation": {
                "devices": {"results": [{**result, "device": name} for name in devices]},
                "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [here]}]},
            },
            "reservedFor": [{"resource": "pods", "name": made["name"], "uid": str(uuid.uuid4())}],
        }
        self.api.patch(f"{CLAIMS}/{made['name']}/status", {"status": status})
        claim = Claim(made["uid"], made["name"])
        self._allocated[claim] = devices
        return claim

    def prepare(self, *claims: Claim) -> float:
        """Fails unless each device has CDI ids, and a spec defines each of those."""
        milliseconds, results = self._stopwatch.call("prepare", self._socket, claims)
        specs = os.listdir(self.node.cdi_dir)
        for claim in claims:
            ids: Object = results[claim.uid]["devices"]
            assert sorted(ids) == sorted(self._allocated[claim]) and all(ids.values()), ids
            missing = {one.partition("=")[2] for each in ids.values() for one in each}
            for spec in chain((name for name in specs if claim.uid in name), specs):
                text = (self.node.cdi_dir / spec).read_text()
                if not (missing := {name for name in missing if name not in text}):
                    break
            assert not missing, f"no spec of {self.contender.name} defines {missing}"
        return milliseconds

    def unprepare(self, *claims: Claim) -> float:
        milliseconds, _ = self._stopwatch.call("unprepare", self._socket, claims)
        specs = " ".join(os.listdir(self.node.cdi_dir))
        assert not any(claim.uid in specs for claim in claims), f"a spec is left among {specs}"
        return milliseconds

    def hold(self, *claims: Claim) -> None:
        """Tells the kubelet's side that these are all the claims in use."""
        self.kubelet.hold({claim: self._allocated[claim] for claim in claims})

    def start_pod(self) -> Claim:
        """With all of the devices."""
        (claim,) = self.new_claims([self.devices])
        spec = {
            "nodeName": self.name,
            "automountServiceAccountToken": False,
            "containers": [{"name": "main", "image": "localhost/busybox:test"}],
        }
        self.api.create(PODS, {"metadata": {"name": claim.name}, "spec": spec})
        self.api.patch(f"{PODS}/{claim.name}/status", {"status": {"podIP": "127.0.0.1"}})
        self.prepare(claim)
        self.hold(claim)
        return claim

    @property
    def pids(self) -> list[int]:
        self.sandbox.require_running()
        return family_of(self.sandbox.pid)

    def close(self) -> None:
        self._ended.set()
        self._parts.close()
