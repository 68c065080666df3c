"""The cross-built programs, under QEMU. `run` starts these tests."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.amd_host import AmdHost
from harness.build import BACKENDS, BUILD, POLYDRA
from harness.chart import run
from harness.commands import Findings, polydra
from harness.furiosa_host import FuriosaHost
from harness.nvidia_host import NvidiaHost
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost

LOADER = Path("/lib/ld-linux-aarch64.so.1")


def nvidia_on_arm64(root):
    host = NvidiaHost(root, count=2)
    libraries = host.path(host.in_root("/usr/lib/x86_64-linux-gnu"))
    libraries.rename(libraries.with_name("aarch64-linux-gnu"))


MACHINES = {
    "amd": (lambda root: AmdHost(root, "mi308x", 2), []),
    "fake": (lambda _: None, ["--fake-chips=4", "--fake-control-dir=control"]),
    "furiosa": (lambda root: FuriosaHost(root, count=2), []),
    "nvidia": (nvidia_on_arm64, []),
    "tpu": (lambda root: TpuHost(root, "v6e", 4), ["--tpu-log-dir=logs"]),
    "tt": (lambda root: TtHost(root, "p150a", 2), []),
}


def test_the_build_is_for_arm64():
    assert "AArch64" in run("readelf", "--file-header", POLYDRA)


@pytest.mark.parametrize("backend", sorted(file.stem for file in BACKENDS.glob("*.so")))
def test_a_backend_passes_the_conformance_suite(root, backend):
    plug, flags = MACHINES[backend]
    (root / "host").mkdir()
    plug(root / "host")
    flags = [flag.replace("-dir=", f"-dir={root}/") for flag in flags]
    usual = "--host-root=host", "--state-dir=state", "-o", "json"
    library = BACKENDS / f"{backend}.so"
    findings = Findings(polydra("backend", "check", library, *usual, *flags, cwd=root))
    assert findings.checks("failed", "warning") == set()
    assert findings.checks("ok") >= {"devices", "health", "edits-dra"}


def test_the_real_loader_finds_cuda_through_the_cache_that_nvidias_hook_writes(root):
    """The cache marks each library with its architecture, and a loader skips those of others."""
    rootfs, cuda = root / "rootfs", "/opt/driver/libcuda.so.1"
    (rootfs / "opt/driver").mkdir(parents=True)
    link = "aarch64-linux-gnu-gcc", "-shared", "-nostdlib", "-Wl,--no-as-needed", "-xc", "/dev/null"
    run(*link, "-Wl,-soname,libcuda.so.1", "-o", f"{rootfs}{cuda}")
    run(*link, "-xnone", f"{rootfs}{cuda}", "-o", rootfs / "program.so")
    shutil.copy(LOADER, rootfs / "loader")
    (root / "config.json").write_text(json.dumps({"root": {"path": "rootfs"}}))

    def loaded():
        command = ["qemu-aarch64", "-L", rootfs, rootfs / "loader", "--list", rootfs / "program.so"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    assert cuda not in loaded()
    hook = BUILD / "backends/nvidia/nvidia_hook"
    run(hook, "--driver-version", "550.163.01", cuda, stdin=json.dumps({"bundle": str(root)}))
    assert f"libcuda.so.1 => {cuda}" in loaded()
