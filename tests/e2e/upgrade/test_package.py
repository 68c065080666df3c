"""From the first release's package to that of `make release`, on a node with real systemd."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness.build import SOURCE
from harness.chart import run
from harness.furiosa_host import FuriosaHost
from harness.service import APT, Service
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.vm import TIMEOUT, Vm
from harness.vm_node import (
    BESIDE_THE_KUBELET,
    DRIVERS,
    KUBELETS_CREDENTIALS,
    add_node_files,
    joined,
    kubectl,
    run_pod_with_one_of_each,
    simulate_vendors,
)

CONFIG = "/etc/polydra/config.toml"
HELD = "find /var/lib/polydra/drivers/*/claims /run/cdi /run/polydra/fake/setup -type f"


@pytest.fixture
def vm(first_release, tmp_path):
    share = tmp_path / "share"
    shutil.copytree(first_release / "build/package", share / "first")
    (package,) = Path(os.environ["RELEASE_DIR"]).glob("polydra_*_amd64.deb")
    shutil.copy(package, share)
    add_node_files(share)
    TpuHost(share / "host", "v6e", 4)
    FuriosaHost(share / "host", count=2)
    TtHost(share / "host", "p150a", 2)
    vm = Vm(Path(os.environ["VM_IMAGE"]), share, tmp_path)
    try:
        vm.power_on()
        with joined(vm):
            yield vm
            print(vm.run("journalctl -u polydra -n 80"))
    finally:
        vm.discard()


def test_pods_claims_and_settings_outlast_apt_install(vm):
    def wait_until_serving(version):
        service.wait_for_journal(f"polydra {version} is running")
        for driver in DRIVERS:
            service.wait_for_journal(f"{driver}: registered with the kubelet")
        service.forget_journal()

    def claims():
        fields = ("driver", "uid", "namespace", "name", "state", "devices", "problem")
        listed = json.loads(vm.run("polydra claims -o json"))
        return sorted([one.get(field) for field in fields] for one in listed)

    def what_must_stay():
        status = json.loads(kubectl("get", "pod", "old", "-o=json"))["status"]
        files = vm.run(f"cat {CONFIG} /run/polydra/fake/setup/*; systemctl is-enabled polydra")
        return status["containerStatuses"][0]["containerID"], running(), claims(), files

    def running():
        return vm.run("/mnt/bin/ctr -n k8s.io task ls | grep RUNNING | sort")

    service = Service(vm)
    service.install("first")
    settings = BESIDE_THE_KUBELET + KUBELETS_CREDENTIALS + simulate_vendors(vm)
    vm.write(CONFIG, f"{vm.run(f'cat {CONFIG}')}\n{settings}\nbackends.furiosa.partitions = []\n")
    # With that directory, the fake backend records each setup of a chip.
    vm.run("mkdir -p /run/polydra/fake; systemctl enable --now polydra")
    wait_until_serving("0.1.0")
    old = run_pod_with_one_of_each(vm, "old")
    assert len(old) == len(DRIVERS)
    before = what_must_stay()
    assert [one[4] for one in claims()] == ["prepared"] * len(DRIVERS)

    # The user and the release have both changed the file, so dpkg asks. Enter takes its default.
    output = vm.run(f"yes '' | {APT} install /mnt/polydra_*.deb")
    assert "keep your currently-installed version" in output
    wait_until_serving(run(SOURCE / "packaging/version").strip())
    assert what_must_stay() == before
    assert vm.run("find /var/lib/polydra -path '*/damaged/*'") == ""

    new = run_pod_with_one_of_each(vm, "new")
    assert len(new) == len(DRIVERS)
    assert not set(new) & set(old)
    kubectl("delete", "pod", "old", "new", f"--timeout={TIMEOUT}s")
    vm.wait_until(f'test -z "$({HELD})"')
    assert claims() == []
