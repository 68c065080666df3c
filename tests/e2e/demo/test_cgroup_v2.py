"""`make demo` under systemd on cgroup v2, as on a fresh Debian 12. The script `run` starts this."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.build import BUILD, SOURCE
from harness.vm import Vm

PROGRAMS = """kube-apiserver kube-controller-manager kube-scheduler kubelet kubeadm kubectl
    etcd containerd containerd-shim-runc-v2 ctr"""
TIMEOUT = 3000


@pytest.fixture
def vm(tmp_path):
    share = tmp_path / "share"
    (share / "bin").mkdir(parents=True)
    for program in PROGRAMS.split():
        shutil.copy(shutil.which(program), share / "bin")
    for parent, target, paths in (
        (SOURCE, share / "source", ["Makefile", "docs", "tests"]),
        (BUILD, share / "source/build/release", ["bin", "lib", "libexec"]),
    ):
        target.mkdir(parents=True)
        subprocess.run(["cp", "-a", *paths, target], cwd=parent, check=True)
    vm = Vm(Path(os.environ["VM_IMAGE"]), share, tmp_path, own_clock=True)
    shutil.rmtree(share)
    try:
        vm.power_on()
        yield vm
    finally:
        vm.discard()


def test_the_demo_runs_and_leaves_nothing_behind(vm):
    assert vm.run("stat -fc %T /sys/fs/cgroup; findmnt -nt cgroup || true") == "cgroup2fs"
    # The output also goes to the console's file, where a slow run can be followed.
    demo = vm.attempt(
        """set -o pipefail
        export HOME=/root PATH=/usr/bin:/mnt/bin CLUSTER_TIMEOUT=300
        make -C /mnt/source --assume-old=build demo 2>&1 | tee /dev/console""",
        TIMEOUT,
    )
    print(demo.output)
    assert demo.status == 0
    assert {"TPU_TOPOLOGY=2x2", "CDI specs and claim records left: 0"} <= set(
        demo.output.splitlines()
    )
    assert "vfio\n" in demo.output.partition("What the pod sees")[2]
    assert vm.run("find /sys/fs/cgroup /var/tmp -name 'polydra-*' -o -name 'k8s.io'") == ""
    assert re.findall("kube|containerd|etcd|polydra", vm.run("ps -eo comm")) == []
    assert not vm.exists("/dev/vfio/0")
