"""Pods on the real cluster. Only for a process that tests/testbed/cluster runs."""

import itertools
import os
import signal
import stat
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .api import CLAIMS, RESOURCE, SLICES, Api, Object
from .build import SOURCE
from .node import FAKE, Node
from .waiting import wait_for

PODS = "/api/v1/namespaces/default/pods"
UNUSED_MAJOR = 240


def drop_ungrantable_capability(container: Object) -> None:
    """A sandboxed machine may lack CAP_SYS_RESOURCE itself, and then no runtime can grant it."""
    cap_sys_resource = 24
    bounding_set = Path("/proc/self/status").read_text().partition("CapBnd:")[2].split()[0]
    added = container.get("securityContext", {}).get("capabilities", {}).get("add", [])
    if "SYS_RESOURCE" in added and not int(bounding_set, 16) >> cap_sys_resource & 1:
        added.remove("SYS_RESOURCE")


def request(
    name: str = "chips", driver: str = FAKE, where: str = "", count: int | None = 1, **more: Any
) -> Object:
    """`where` is CEL, in which `a` is the device's attributes. A count of None means all."""
    exactly: Object = {"deviceClassName": driver, **more}
    if count is None:
        exactly["allocationMode"] = "All"
    else:
        exactly["count"] = count
    if where:
        expression = f'cel.bind(a, device.attributes["{driver}"], {where})'
        exactly["selectors"] = [{"cel": {"expression": expression}}]
    return {"name": name, "exactly": exactly}


@dataclass
class Pod:
    api: Api
    name: str

    @property
    def status(self) -> Object:
        return dict(self.api.get(f"{PODS}/{self.name}")["status"])

    @property
    def container(self) -> Object:
        return dict(self.status.get("containerStatuses", [{}])[0])

    def exists(self) -> bool:
        return self.api.find(f"{PODS}/{self.name}") is not None

    def wait_until_running(self, restarts: int = 0) -> "Pod":
        def running() -> bool:
            states = self.status.get("containerStatuses", [{}])
            return all("running" in one.get("state", {}) for one in states) and (
                states[0]["restartCount"] >= restarts
            )

        wait_for(running, f"pod {self.name} to run", timeout=90)
        return self

    def retry(self) -> "Pod":
        """The kubelet retries a failed prepare after 60 to 90 s, or at once if the pod changes.

        This is only for a pod whose failure the test has caused and seen.
        """
        annotations = {"example.com/retry": str(uuid.uuid4())}
        self.api.patch(f"{PODS}/{self.name}", {"metadata": {"annotations": annotations}})
        return self

    def wait_until_unschedulable(self) -> None:
        wait_for(
            lambda: any(
                c.get("reason") == "Unschedulable" for c in self.status.get("conditions", [])
            )
        )

    def log(self) -> str:
        return bytes(self.api.request("GET", f"{PODS}/{self.name}/log")).decode()

    def run(self, script: str, container: str = "main") -> str:
        command = ["kubectl", "exec", self.name, "-c", container, "--", "sh", "-c", script]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def env(self, container: str = "main") -> dict[str, str]:
        entries = self.run("cat /proc/1/environ", container).split("\0")
        return dict(entry.split("=", 1) for entry in entries if entry)

    def kill_container(self) -> None:
        task = self.container["containerID"].removeprefix("containerd://")
        subprocess.run(["ctr", "-n", "k8s.io", "task", "kill", "-s", "9", task], check=True)

    @contextmanager
    def runtime_stalled(self) -> Iterator[None]:
        """Stops the shim of the pod's container, which then runs on and cannot be killed."""
        task = self.container["containerID"].removeprefix("containerd://")
        tasks = subprocess.check_output(["ctr", "-n", "k8s.io", "task", "ls"], text=True)
        pid = next(row.split()[1] for row in tasks.splitlines() if row.startswith(task))
        shim = int(Path(f"/proc/{pid}/status").read_text().partition("PPid:")[2].split()[0])
        os.kill(shim, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(shim, signal.SIGCONT)

    def restart_container(self) -> None:
        restarts = self.container["restartCount"]
        self.kill_container()
        self.wait_until_running(restarts + 1)

    def events(self) -> str:
        selector = f"fieldSelector=involvedObject.name={self.name}"
        events = self.api.get(f"/api/v1/namespaces/default/events?{selector}")["items"]
        return "\n".join(f"{event['reason']}: {event['message']}" for event in events)

    def health(self) -> list[str]:
        statuses = self.container.get("allocatedResourcesStatus", [])
        return [one["health"] for status in statuses for one in status.get("resources", [])]

    def delete(self) -> None:
        self.api.delete(f"{PODS}/{self.name}")
        wait_for(lambda: not self.exists(), f"pod {self.name} to go", timeout=90)


class ClusterNode(Node):
    """The cluster's one node, with its real kubelet and runtime."""

    def __init__(self, root: Path, api: Api) -> None:
        super().__init__(root, api, "node-1")
        self.cdi_dir, self.kubelet_dir = Path("/var/run/cdi"), Path("/var/lib/kubelet")
        self.watches_plugins = False
        self._made_nodes: list[Path] = []
        # Unlike a generator, this can be advanced by several threads.
        self._names = map(f"{root.name}-{{}}".replace("_", "x").format, itertools.count())

    def serve(self, *drivers: str, **environment: str) -> None:
        """Starts an agent, gives each driver a DeviceClass, and waits until pods can use them."""
        self.start(**environment)
        for driver in drivers or (FAKE,):
            self.add_class(driver, f'device.driver == "{driver}"')
            self.agent.wait_for_log(f"{driver}: registered with the kubelet")
        self.agent.wait_until_ready()

    def add_class(self, name: str, expression: str, **spec: Any) -> None:
        spec["selectors"] = [{"cel": {"expression": expression}}]
        self.api.ensure(f"{RESOURCE}/deviceclasses", {"metadata": {"name": name}, "spec": spec})

    def apply_example(self, name: str) -> None:
        """A file or directory of packaging/examples."""
        path = SOURCE / "packaging/examples" / name
        subprocess.run(["kubectl", "apply", "-f", path], check=True, stdout=subprocess.DEVNULL)

    def make_node(self, path: str, minor: int, kind: int = stat.S_IFCHR) -> None:
        """In the cluster's own /dev, where the runtime looks. No driver is behind it."""
        node = Path(path)
        node.parent.mkdir(parents=True, exist_ok=True)
        node.unlink(missing_ok=True)
        os.mknod(node, kind | 0o666, os.makedev(UNUSED_MAJOR, minor))
        self._made_nodes.append(node)

    def mirror_nodes(self) -> None:
        """Makes a real node for each of the files that stand for one under host_root."""
        for minor, path in enumerate(sorted((self.host_root / "dev").rglob("*"))):
            real = Path("/", path.relative_to(self.host_root))
            if path.is_dir():
                real.mkdir(exist_ok=True)
            elif not path.is_symlink():
                self.make_node(str(real), minor)

    def request_claim(self, *requests: Object, **devices: Any) -> str:
        """For the scheduler to allocate; one fake chip unless it says otherwise."""
        spec = {"devices": {"requests": list(requests or [request()]), **devices}}
        body = {"metadata": {"name": next(self._names)}, "spec": spec}
        return str(self.api.create(CLAIMS, body)["metadata"]["name"])

    def create_pod(self, *claims: str, containers: list[Object] | None = None, **spec: Any) -> Pod:
        """By default, one container with all of the claims, each known by its own name."""
        main = {"name": "main", "resources": {"claims": [{"name": name} for name in claims]}}
        spec = {
            "terminationGracePeriodSeconds": 1,
            "resourceClaims": [{"name": name, "resourceClaimName": name} for name in claims],
            "containers": [
                {"image": "localhost/busybox:test", **main, **one} for one in containers or [{}]
            ],
            **spec,
        }
        pod = Pod(self.api, next(self._names))
        self.api.create(PODS, {"metadata": {"name": pod.name}, "spec": spec})
        return pod

    def run_pod(self, *requests: Object, **devices: Any) -> Pod:
        return self.create_pod(self.request_claim(*requests, **devices)).wait_until_running()

    def signal_component(self, name: str, number: int = signal.SIGKILL) -> None:
        """A component that is killed comes back in a second."""
        os.kill(int(Path(os.environ["CLUSTER_DIR"], f"{name}.pid").read_text()), number)

    def close(self) -> None:
        try:
            for pod in self.api.get(PODS)["items"]:
                print(Pod(self.api, pod["metadata"]["name"]).events())
            self.api.delete(PODS)
            wait_for(lambda: not self.api.get(PODS)["items"], "the pods to go", timeout=60)
        finally:
            super().close()
            for path in (f"{PODS}?gracePeriodSeconds=0", CLAIMS, SLICES):
                self.api.delete(path)
            for path in (f"{RESOURCE}/deviceclasses", "/api/v1/namespaces/default/events"):
                self.api.delete(path)
            for made in (*self._made_nodes, *self.specs(), *self.metadata_files()):
                made.unlink(missing_ok=True)
