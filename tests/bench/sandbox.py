"""Keeps a driver from the machine. A peer writes kernel settings, and has no switch to stop it."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.program import clean_environment

COVERED = ("/sys/module", "/proc/sys", "/tmp/tpu_logs", "/etc/tpu", "/dev")
COMPONENTS = "kubelet kube-scheduler kube-controller-manager containerd kube-apiserver etcd"


class Unconfined(Exception):
    def __init__(self, cause: str) -> None:
        super().__init__(f"no driver is started, because {cause}")


def cluster_dir() -> Path:
    """Refuses unless this process is in the test cluster's namespaces."""
    directory = os.environ.get("CLUSTER_DIR", "")
    init = Path("/proc/1/cmdline").read_text().split("\0")
    if not directory or directory not in init or not any(w.endswith("testbed/init") for w in init):
        raise Unconfined("this is not the inside of tests/testbed/cluster; use tests/bench/run")
    for kind in ("net", "pid"):
        if not os.path.samefile(f"/proc/self/ns/{kind}", f"/proc/1/ns/{kind}"):
            raise Unconfined(f"this is not the test cluster's {kind} namespace")
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    if any(route.split()[1] == "00000000" for route in routes):
        raise Unconfined("the test cluster has a default route")
    return Path(directory)


@contextmanager
def cluster_paused() -> Iterator[None]:
    """The benchmark needs the cluster's namespaces, and none of its programs' noise."""
    pids = [int((cluster_dir() / f"{name}.pid").read_text()) for name in COMPONENTS.split()]
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def _verify(pid: int, stand_ins: dict[str, Path]) -> None:
    """Asks the kernel what that very process sees, rather than trusting the mount commands."""
    process = Path(f"/proc/{pid}")
    if (process / "ns/mnt").samefile("/proc/self/ns/mnt"):
        raise Unconfined("it would share the benchmark's mounts")
    for path in COVERED:
        seen = process / f"root{path}"
        if path not in stand_ins or not seen.samefile(stand_ins[path]) or seen.samefile(path):
            raise Unconfined(f"{path} is not covered")
    variables = (process / "environ").read_text().split("\0")
    if not any(one.startswith("GCE_METADATA_HOST=127.0.0.1:") for one in variables):
        raise Unconfined("GCE_METADATA_HOST is not on loopback")


class Sandbox:
    """A process in a mount namespace of its own, which waits to become the command."""

    def __init__(
        self, command: list[str], environment: dict[str, str], stand_ins: dict[str, Path], log: Path
    ) -> None:
        cluster_dir()
        mounts = [word for path, stand_in in stand_ins.items() for word in (str(stand_in), path)]
        cover = ["unshare", "--mount", "--propagation=private", Path(__file__).with_name("cover")]
        self._log = log
        with log.open("w") as errors:
            self._process = subprocess.Popen(
                [*map(str, cover), *mounts, "--", *command],
                env=clean_environment(environment),
                cwd=log.parent,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        self.pid = self._process.pid
        try:
            assert self._process.stdout
            if self._process.stdout.readline() != b"covered\n":
                raise Unconfined(f"the covers could not be mounted: {self.log}")
            _verify(self.pid, stand_ins)
        except BaseException:
            self.kill()
            raise

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def start(self) -> float:
        """The moment of the start, on the monotonic clock."""
        assert self._process.stdin
        began = time.monotonic()
        os.write(self._process.stdin.fileno(), b"go\n")
        return began

    def require_running(self) -> None:
        status = self._process.poll()
        assert status is None, f"the driver ended with {status}: {self.log[-3000:]}"

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
