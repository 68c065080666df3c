"""The chart, installed on the real cluster. Only for a process that tests/e2e/chart/run starts."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from .accelerator_config import CRDS, OUR_CLASSES
from .api import Api, Object
from .chart import CHART, CommandError, run
from .waiting import wait_for, wait_until_equal

NAMESPACE = "polydra"
IN_NAMESPACE = f"/api/v1/namespaces/{NAMESPACE}"
DAEMON_SET = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/polydra"
CRD = f"{CRDS}/acceleratorconfigs.polydra.dev"
STATE = Path("/var/lib/polydra")
HOST_BACKENDS = Path("/usr/lib/dra-backends")
FEATURES = Path("/etc/kubernetes/node-feature-discovery/features.d")
FAKE_CONTROL = Path("/run/polydra/fake")


def kubelet_dir() -> Path:
    return Path(os.environ["KUBELET_DIR"])


def push_busybox_with(name: str, files: dict[str, bytes]) -> str:
    """Returns the name of a new image in the registry. The files are executable."""
    image = f"{os.environ['REGISTRY']}/{name}:test"
    with tempfile.TemporaryDirectory() as directory:
        for path, content in {"/bin/busybox": Path("/bin/busybox").read_bytes(), **files}.items():
            file = Path(directory + path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(0o755)
        run("chroot", directory, "/bin/busybox", "--install", "-s", "/bin")
        container = run("buildah", "from", "scratch").strip()
        run("buildah", "copy", container, directory, "/")
    run("buildah", "commit", "--rm", container, image)
    run("buildah", "push", image)
    return image


def is_ready(pod: Object) -> bool:
    conditions = pod["status"].get("conditions", [])
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


class Release:
    def __init__(self, api: Api) -> None:
        self.api = api

    def helm(self, *arguments: str | Path, stdin: str = "") -> str:
        return run("helm", *arguments, f"--namespace={NAMESPACE}", stdin=stdin)

    def make_namespace(self) -> None:
        labels = {"pod-security.kubernetes.io/enforce": "privileged"}
        self.api.ensure("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        self.api.patch(IN_NAMESPACE, {"metadata": {"labels": labels}})

    def apply(self, *flags: str, chart: Path = CHART, **values: Any) -> str:
        """Installs or upgrades, without waiting. Flags win over values. Returns the notes."""
        usual = {
            "image": {"repository": f"{os.environ['REGISTRY']}/polydra"},
            "hostPaths": {"kubelet": str(kubelet_dir())},
        }
        command = ("upgrade", "--install", "--create-namespace", "polydra", str(chart), "-f-")
        return self.helm(*command, *flags, stdin=json.dumps({**usual, **values}))

    def install(self, *flags: str, **values: Any) -> None:
        self.apply(*flags, **values)
        self.wait_until_rolled_out()

    def wait_until_rolled_out(self) -> None:
        generation = str(self.api.get(DAEMON_SET)["metadata"]["generation"])

        def agents() -> list[tuple[str, bool]]:
            found = self.agents()
            return [
                (a["metadata"]["labels"]["pod-template-generation"], is_ready(a)) for a in found
            ]

        wait_until_equal(agents, [(generation, True)], timeout=120)

    def agents(self) -> list[Object]:
        """The oldest first."""
        selector = "labelSelector=app.kubernetes.io/component=agent"
        pods = self.api.get(f"{IN_NAMESPACE}/pods?{selector}")["items"]
        return sorted(pods, key=lambda p: int(p["metadata"]["labels"]["pod-template-generation"]))

    @property
    def agent(self) -> Object:
        return self.agents()[-1]

    def kubectl(self, verb: str, *arguments: str) -> str:
        """On the newest agent's pod."""
        return run("kubectl", verb, "-n", NAMESPACE, self.agent["metadata"]["name"], *arguments)

    def pid(self, agent: Object) -> int:
        (status,) = (s for s in agent["status"]["containerStatuses"] if s["name"] == "agent")
        task = status["containerID"].removeprefix("containerd://")
        rows = (line.split() for line in run("ctr", "-n", "k8s.io", "task", "ls").splitlines())
        return next(int(row[1]) for row in rows if row[0] == task)

    def capabilities(self) -> int:
        """Of the running agent, as a mask."""
        status = Path(f"/proc/{self.pid(self.agent)}/status").read_text()
        return int(status.partition("CapEff:")[2].split()[0], 16)

    def events(self) -> str:
        return "\n".join(e["message"] for e in self.api.get(f"{IN_NAMESPACE}/events")["items"])

    def remove_configs(self) -> None:
        """With what they own, since the garbage collector may not know their kind yet."""
        if not self.api.find(CRD):
            return
        self.api.delete(CRD)
        wait_for(lambda: not self.api.find(CRD), "the CRD to go")
        ours = "labelSelector=app.kubernetes.io/managed-by=polydra-controller"
        self.api.delete(f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets?{ours}")
        self.api.delete(OUR_CLASSES)

    def uninstall(self) -> None:
        self.helm("uninstall", "polydra", "--ignore-not-found")
        wait_for(lambda: not self.agents(), "the agents to go", timeout=60)

    def describe(self) -> str:
        try:
            log = self.kubectl("logs", "--all-containers") if self.agents() else ""
        except CommandError as error:
            log = str(error)
        return f"{self.events()}\n{log[-6000:]}"

    def close(self) -> None:
        self.uninstall()
        self.api.delete(f"{IN_NAMESPACE}/events")
        for directory in (STATE, HOST_BACKENDS, FEATURES, FAKE_CONTROL.parent):
            for path in directory.glob("*"):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
