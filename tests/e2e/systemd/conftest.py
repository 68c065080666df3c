"""One virtual machine for all tests. tests/e2e/systemd/run starts these inside a fresh cluster."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.furiosa_host import FuriosaHost
from harness.nvidia_host import NvidiaHost
from harness.service import Service
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.vm import Vm
from harness.vm_node import add_node_files, simulate_vendors

SOURCE = Path(__file__).resolve().parents[3]


def pytest_runtest_logreport(report):
    """At once, since the summary is a long time away."""
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)
    if report.when == "teardown" and report.capstdout:
        print(f"\n{report.capstdout}", flush=True)


def shell(script, directory):
    subprocess.run(["bash", "-ec", script], cwd=directory, check=True)


def add_hosts_around_a_power_cut(share):
    """One host twice. Afterwards, only stored state can tell which chip is which."""
    for name in ("before-cut", "after-cut"):
        tpu = TpuHost(share / name, "v6e", 4)
        furiosa = FuriosaHost(share / name, count=3)
        tt = TtHost(share / name, "p150a", 3)
    tpu.lose(1)
    furiosa.renumber({0: 1, 1: 2, 2: 0})
    furiosa.kill(0)
    tt.renumber({0: 1, 1: 2, 2: 0})
    tt.hang(0)


@pytest.fixture(scope="session")
def packages():
    assert "VM_IMAGE" in os.environ and os.uname().nodename == "node-1", "use tests/e2e/systemd/run"
    return Path(os.environ["PACKAGE_DIR"])


@pytest.fixture(scope="session")
def share(tmp_path_factory, packages):
    """All that the machine needs from outside. It sees this directory as /mnt."""
    share = tmp_path_factory.mktemp("share")
    shutil.copytree(packages, share / "current")
    shell(f"VERSION=999 PACKAGE_DIR=newer {SOURCE}/packaging/debian/build", share)
    shell('cp -a "$CLUSTER_DIR/image/root" busybox', share)
    add_node_files(share)
    # The template, changed as a vendor would, for a kind of device that qemu can plug in.
    shell(
        """
        dpkg-deb -x current/polydra-dev_*.deb sdk
        sed 's|class/acme/acme|class/virtio-ports/vport2p|; s|dev/acme|dev/vport2p|
             s|"serial"|"name"|; s|/device"|/none"|' sdk/usr/share/polydra/template/acme.c >port.c
        cc -shared -fPIC -Isdk/usr/include port.c -o port.so""",
        share,
    )
    TpuHost(share / "host", "v6e", 4)
    FuriosaHost(share / "host", count=1)
    gpus = NvidiaHost(share / "nvidia", "h100", count=1)
    gpus.write("proc/driver/nvidia/params", "DeviceFileGID: 44\n")
    add_hosts_around_a_power_cut(share)
    return share


@pytest.fixture(scope="session")
def tt_host(share):
    return TtHost(share / "host", "n300", 4)


@pytest.fixture(scope="session")
def vm(tmp_path_factory, share, tt_host):
    work = tmp_path_factory.mktemp("vm")
    vm = Vm(Path(os.environ["VM_IMAGE"]), share, work)
    try:
        vm.power_on()
        yield vm
    finally:
        vm.discard()
        print((work / "console").read_text(errors="replace"))


@pytest.fixture
def service(vm):
    """Installed, and stopped."""
    service = Service(vm)
    if not vm.exists("/usr/bin/polydra"):
        service.install()
    yield service
    service.clean_up()


@pytest.fixture
def vendors(vm):
    return simulate_vendors(vm)
