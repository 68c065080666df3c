"""What the unit lets its processes do."""

import re

from harness.service import STANDALONE

ALLOWED = {
    "an ioctl on a character device": "stty -F /dev/ttyS0",
    "a device whose driver loaded after the start": ": </dev/vfio/vfio",
    "specs in /etc/cdi": "touch /etc/cdi/probe && rm /etc/cdi/probe",
    "a cache in HOME": "touch $HOME/probe",
    "a kubeconfig in /root": "cat /root/.profile",
}
REFUSED = {
    "a disk": ": </dev/vda",
    "programs": "touch /usr/bin/probe",
    "its own settings": "touch /etc/polydra/conf.d/probe",
    "static pods": "touch /etc/kubernetes/manifests/probe",
    "homes": "touch /root/probe",
    "other kernel settings": "echo 60 >/proc/sys/vm/swappiness",
    "mounting": "mount -t tmpfs none /srv",
    "the network's setup": "ip link set lo up",
}


def test_the_sandbox_allows_what_backends_need_and_little_else(vm, service):
    vm.run("""mkdir -p /etc/kubernetes/manifests
              modprobe -r vfio_iommu_type1 vfio""")
    attempts = {**ALLOWED, **REFUSED}
    script = "".join(
        f'({how}) >/dev/null 2>&1 && echo "{what}"\n' for what, how in attempts.items()
    )
    vm.write("/srv/probe", f"#!/bin/bash\n{script}true\n", "755")
    service.override("ExecReload=\nExecReload=/bin/sh -c '/srv/probe >/run/probe'")
    service.start(STANDALONE)
    vm.run("modprobe vfio; systemctl reload polydra")
    assert vm.run("cat /run/probe").splitlines() == list(ALLOWED)
    # Otherwise a refusal above might have had another cause.
    assert vm.run("HOME=/tmp unshare --mount /srv/probe").splitlines() == list(attempts)
    vm.run("rm /usr/bin/probe /etc/kubernetes/manifests/probe")


def test_systemd_rates_the_exposure_as_low(vm, service):
    report = vm.run("systemd-analyze security --no-pager polydra")
    print(report.splitlines()[-1])
    assert float(re.search(r"exposure level for polydra.service: (\S+)", report)[1]) < 3
