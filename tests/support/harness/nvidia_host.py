"""Builds a simulated machine with NVIDIA GPUs in a directory, to be used as Polydra's host_root.

The driver's libraries are stubs with the right SONAMEs. Its NVML is tests/support/nvidia, which
answers from nvml.json in that directory. The models are those of the recorded runs.

In nvml.json, a GPU's own member overrides the machine's, and a call whose member is missing is not
supported. "calls" maps a function's name to {"result": N} or {"seconds": N}. A GPU that is "lost"
fails every call, and one with a "handle_result" cannot be opened. "changes" lists what was changed.
"""

import fcntl
import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from .build import BUILD, SOURCE
from .simulated_host import SimulatedHost, host_parser

Object = dict[str, Any]

NVIDIA = "gpu.nvidia.com"
OPERATOR_ROOT = "/run/nvidia/driver"
PARTS = BUILD / "tests/support/nvidia"
RUNS: dict[str, Object] = {
    run["name"]: run
    for run in json.loads((SOURCE / "tests/support/data/nvidia-recorded.json").read_text())
}
MODELS = {"a100": "a100", "h100": "h100", "l40s": "l40s-graphics", "t4": "t4"}
PROFILES = {
    "ampere": RUNS["mig-dynamic-a100"]["mig"]["profiles"],
    "hopper": RUNS["mig-dynamic-h100"]["mig"]["profiles"],
}
ARCHITECTURES = {"turing": 6, "ampere": 7, "ada_lovelace": 8, "hopper": 9}
MAJORS = {"nvidia": 195, "nvidia-modeset": 195, "nvidia-caps": 508, "nvidia-uvm": 509}
AT_REST: Object = {
    "brand": 14,
    "vbios": "96.00.74.00.01",
    "virtualization": 0,
    "volatile_ecc": [3, 0],
    "remapped_rows": {},
    "fields": {"82": 48, "138": 1000, "139": 2000},
    "readings": {
        "celsius": 41,
        "milliwatts": 72_500,
        "milliwatt_limit": 700_000,
        "millijoules": 9_000_000,
        "megahertz": [1900, 1980, 2619],
        "gpu_percent": 37,
        "memory_percent": 12,
        "encoder_percent": 0,
        "decoder_percent": 5,
        "pcie_replays": 2,
        "used_bytes": 2**30,
        "reserved_bytes": 2**29,
    },
    "events": [],
    "changes": [],
}


def instance(profile: int, start: int, number: int, computes: int = 1, **more: Any) -> Object:
    """A GPU instance. `more` is for each of its compute instances."""
    made = [
        {"id": n, "uuid": f"MIG-{uuid.UUID(int=number * 16 + n)}", **more} for n in range(computes)
    ]
    return {"id": number, "profile": profile, "start": start, "computes": made}


def stub_library(soname: str, file_name: str) -> bytes:
    content = (PARTS / "libnvidia_stub.so").read_bytes()
    for placeholder, name in ((b"S", soname), (b"F", file_name)):
        content = content.replace(placeholder * 60, name.encode().ljust(60, b"\0"))
    return content


class NvidiaHost(SimulatedHost):
    """The first `count` GPUs of one of MODELS, or the machine of one of RUNS.

    Methods name a GPU by its index. Device nodes are plain files, unless `real_nodes` is set. With
    `installed` false, install_driver() is left to the test.
    """

    def __init__(
        self,
        root: Path | str,
        model: str = "h100",
        count: int | None = None,
        *,
        driver_root: str = "",
        real_nodes: bool = False,
        installed: bool = True,
    ) -> None:
        self.root, self._real_nodes = Path(root), real_nodes
        run = deepcopy(RUNS[MODELS.get(model, model)])
        self.driver: Object = run.get("driver") or deepcopy(RUNS["h100"]["driver"])
        self.driver_root: str = driver_root or self.driver["root"]
        self.gpus: list[Object] = run["nvml"]["gpus"][:count]
        self.version: str = run["nvml"]["driver_version"]
        while any(self.path(f"sys/bus/pci/devices/{gpu['pci']}").exists() for gpu in self.gpus):
            for gpu in self.gpus:
                domain = f"{int(gpu['pci'][:4], 16) + 1:04x}"
                gpu["pci"] = domain + gpu["pci"][4:]
                gpu["pcie_root"] = f"pci{domain}{gpu['pcie_root'][7:]}"
        for name in ("nvml.lock", "nvml.open"):
            self.write(name, "")
        self.write("nvml.json", json.dumps(self._machine(run)))
        self.write("sys/class/dmi/id/product_name", run.get("dmi_product_name", "Simulated") + "\n")
        for gpu in self.gpus:
            self._plug(gpu, run["nvml"]["pci_device"])
        if installed:
            self.install_driver()

    def _machine(self, run: Object) -> Object:
        given = run["nvml"]
        machine: Object = {**given, **deepcopy(AT_REST), "gpus": deepcopy(self.gpus)}
        machine["architecture"] = ARCHITECTURES[given["architecture"]]
        if fabric := given.get("fabric"):
            cluster = list(uuid.UUID(fabric["cluster_uuid"]).bytes)
            machine["fabric"] = {"cluster": cluster, "clique": fabric["clique_id"], "state": 3}
        if given["architecture"] == "hopper":
            machine["gpm"] = {"1": 35.0, "5": 20.0, "10": 10.0, "20": 3.0, "21": 4.0}
            machine["nvlinks"] = ["switch"] * 18
        # NVIDIA's mock, on which the runs were recorded, calls every GPU capable of MIG.
        if given["architecture"] in PROFILES or run["name"].startswith("labels"):
            machine.update(profiles=PROFILES.get(given["architecture"], []), mig_mode=0)
        enabled = run.get("mig", {}).get("enabled", {})
        for index, gpu in enumerate(machine["gpus"]):
            gpu["instances"] = [
                instance(one["id"], one["start"], one["gi"], uuid=one["uuid"])
                for one in enabled.get(str(index), [])
            ]
            gpu.update({"mig_mode": 1} if str(index) in enabled else {})
            gpu["lost"] = "failure" in gpu
        return machine

    def write(self, name: str, content: str | bytes, mode: int = 0o644) -> None:
        """Replaces the file all at once."""
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}")
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.chmod(mode)
        draft.rename(path)

    def _plug(self, gpu: Object, device: str) -> None:
        directory = f"sys/devices/{gpu['pcie_root']}/{gpu['pci']}"
        facts = {
            "vendor": "0x10de",
            "device": device,
            "class": "0x030200",
            "numa_node": gpu["numa"],
        }
        for name, value in facts.items():
            self.write(f"{directory}/{name}", f"{value}\n")
        for name in gpu.get("drm", []):
            self.path(f"{directory}/drm/{name}").mkdir(parents=True)
        self._link(f"sys/bus/pci/devices/{gpu['pci']}", directory)

    def in_root(self, name: str) -> str:
        return f"{self.driver_root.rstrip('/')}{name}"

    def install_driver(self, version: str = "", without: tuple[str, ...] = ()) -> None:
        """Installs it, or replaces it by another version. NVML lacks the functions `without`."""
        old, self.version = self.version, version or self.version
        recorded = RUNS["h100"]["nvml"]["driver_version"]
        self.update(driver_version=self.version)
        self.load_modules(uvm="/dev/nvidia-uvm" in self.driver["nodes"])
        nvml = (PARTS / "libnvidia-ml.so.1").read_bytes()
        for function in without:
            nvml = nvml.replace(f"{function}\0".encode(), f"{function.upper()}\0".encode())
        for file in self.driver["files"]:
            name, path = Path(file).name, self.in_root(file.replace(recorded, self.version))
            if name.startswith("libnvidia-ml."):
                self.write(path, nvml)
            elif soname := self.driver["sonames"].get(name):
                soname = soname.replace(recorded, self.version)
                self.write(path, stub_library(soname, Path(path).name))
            elif name == "nvidia-smi":
                self.write(
                    path, (SOURCE / "tests/support/nvidia/nvidia_smi.py").read_bytes(), 0o755
                )
            else:
                self.write(path, "")
        self._make_nodes()
        # NVML's link comes last, since by that the driver is known to be there.
        for link in sorted(map(str, self.driver["links"]), key=lambda one: one.endswith("ml.so.1")):
            draft = self.path(self.in_root(link) + ".new")
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.symlink_to(self.driver["links"][link].replace(recorded, self.version))
            draft.rename(self.path(self.in_root(link)))
        for file in self.driver["files"]:
            if old != self.version and recorded in file:
                self._remove(self.in_root(file.replace(recorded, old)))

    def _make_nodes(self) -> None:
        absent = {f"/dev/nvidia{minor}" for minor in range(8)} - {
            f"/dev/nvidia{gpu['minor']}" for gpu in self.gpus
        }
        for name, (major, minor) in self.driver["nodes"].items():
            path = self.path(self.in_root(name) if self.driver["nodes_under_root"] else name)
            if name in absent or path.exists():
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if self._real_nodes:
                os.mknod(path, stat.S_IFCHR | 0o600, os.makedev(major, minor))
            else:
                path.touch()

    def load_modules(self, uvm: bool | int = True) -> None:
        """Writes procfs. `uvm` may be that module's major number."""
        majors = {**MAJORS, "nvidia-uvm": MAJORS["nvidia-uvm"] if uvm is True else uvm}
        lines = "".join(f"{major:3} {name}\n" for name, major in majors.items() if major)
        self.write(
            "proc/devices", f"Character devices:\n  1 mem\n{lines}\nBlock devices:\n  7 loop\n"
        )
        module = (
            f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {self.version}  Tue Apr  8 2025\n"
        )
        self.write("proc/driver/nvidia/version", module)
        minors = ["config 1", "monitor 2"]
        for gpu in self.gpus:
            self.write(
                f"proc/driver/nvidia/gpus/{gpu['pci']}/information",
                f"GPU UUID: \t {gpu['uuid']}\nBus Location: \t {gpu['pci']}\n"
                f"Device Minor: \t {gpu['minor']}\nGPU Excluded:\t No\n",
            )
            for gi in range(15):
                first, name = 3 + 135 * gpu["minor"] + 9 * gi, f"gpu{gpu['minor']}/gi{gi}"
                minors.append(f"{name}/access {first}")
                minors += [f"{name}/ci{ci}/access {first + 1 + ci}" for ci in range(8)]
        self.write("proc/driver/nvidia-caps/mig-minors", "\n".join(minors) + "\n")

    @contextmanager
    def data(self) -> Iterator[Object]:
        """What NVML answers from. Changes take effect at the end of the block."""
        with self.path("nvml.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            machine = self.read()
            yield machine
            self.write("nvml.json", json.dumps(machine))

    def read(self) -> Object:
        return dict(json.loads(self.path("nvml.json").read_text()))

    def update(self, gpu: int | None = None, **members: Any) -> None:
        """Sets members of a GPU or of the machine. None removes one."""
        with self.data() as machine:
            subject = machine if gpu is None else machine["gpus"][gpu]
            subject.update(members)
            for name in [name for name, value in members.items() if value is None]:
                del subject[name]

    def raise_xid(self, gpu: int, xid: int, **more: int) -> None:
        with self.data() as machine:
            machine["events"].append({"gpu": gpu, "xid": xid, **more})

    def take_changes(self) -> list[str]:
        """The calls that have changed something since the last time."""
        with self.data() as machine:
            changes, machine["changes"] = machine["changes"], []
        return list(changes)

    def layout(self, gpu: int) -> list[tuple[int, int]] | None:
        """Each instance's profile and start; None if MIG mode is off."""
        state = self.read()["gpus"][gpu]
        found = sorted((one["profile"], one["start"]) for one in state["instances"])
        return found if state.get("mig_mode") else None

    def is_open(self) -> bool:
        """Whether any process has an NVML session."""
        with self.path("nvml.open").open() as sessions:
            try:
                fcntl.flock(sessions, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def show_to_runtime(self) -> None:
        """In the test cluster's own /run, makes the GPU Operator's root lead here."""
        link = Path(OPERATOR_ROOT)
        shutil.rmtree(link.parent, ignore_errors=True)
        link.parent.mkdir()
        link.symlink_to(self.path(OPERATOR_ROOT))


if __name__ == "__main__":
    parser = host_parser(__doc__)
    parser.add_argument("model", nargs="?", default="h100", choices=[*MODELS])
    parser.add_argument("--count", type=int)
    arguments = parser.parse_args()
    NvidiaHost(arguments.root, arguments.model, arguments.count)
