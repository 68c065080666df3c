"""The machine's own kubelet and containerd run pods for the cluster outside it."""

import base64
import json

import pytest
import yaml
from harness.vm import TIMEOUT
from harness.vm_node import (
    BESIDE_THE_KUBELET,
    DRIVERS,
    KUBELETS_CREDENTIALS,
    joined,
    kubectl,
    run_pod,
    run_pod_with_one_of_each,
    wait,
)
from harness.waiting import wait_for


@pytest.fixture(scope="module", autouse=True)
def kubelet(vm):
    with joined(vm):
        yield


def test_dra_on_the_kubelets_credentials_through_an_upgrade(vm, service, vendors):
    settings = BESIDE_THE_KUBELET + KUBELETS_CREDENTIALS + "backends.furiosa.partitions = []\n"
    service.start(settings + vendors)
    for driver in DRIVERS:
        service.wait_for_journal(f"{driver}: registered with the kubelet")
    seen = run_pod_with_one_of_each(vm, "dra")
    assert seen == ["/dev/fake/0", "/dev/vfio/0", "/dev/tenstorrent/0", "/dev/rngd/npu0mgmt"]

    held = "find /var/lib/polydra/drivers/*/claims /run/cdi /tmp/tpu_logs -type f | sort"
    before = vm.run(held)
    assert len(before.split()) == 2 * len(DRIVERS) + 1
    service.install("newer")
    assert vm.run(held) == before
    kubectl("delete", "pod", "dra", f"--timeout={TIMEOUT}s")
    vm.wait_until(f'test -z "$({held})"')
    service.purge()


def test_device_plugin_with_credentials_from_an_exec_plugin(vm, service, share):
    config = yaml.safe_load((share / "kubelet.conf").read_text())
    user = config["users"][0]["user"]
    status = {
        "clientCertificateData": base64.b64decode(user.pop("client-certificate-data")).decode(),
        "clientKeyData": base64.b64decode(user.pop("client-key-data")).decode(),
    }
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    user["exec"] = {**version, "command": "/root/bin/login", "interactiveMode": "Never"}
    vm.write("/root/.kube/config", yaml.dump(config))
    vm.write(
        "/root/credential", json.dumps({**version, "kind": "ExecCredential", "status": status})
    )
    vm.write("/root/bin/login", "#!/bin/sh -e\ncp /root/credential ~/cache\ncat ~/cache\n", "755")

    service.start(f"""{BESIDE_THE_KUBELET}
        mode = "device-plugin"
        kubernetes.kubeconfig = "/root/.kube/config"
        kubernetes.device_plugins_dir = "/var/lib/kubelet/device-plugins"
        backends.fake.chips = 2""")
    wait(r"jsonpath={.status.allocatable.polydra\.dev/fake}=2", "node/node-2")
    seen = run_pod(vm, "plugin", "ls /dev/fake", {"limits": {"polydra.dev/fake": 2}})
    assert seen == ["0", "1"]

    vm.write("/run/polydra/fake/chip-1", "unhealthy")
    wait(r"jsonpath={.status.allocatable.polydra\.dev/fake}=1", "node/node-2")
    events = ["get", "events", "-A", "--field-selector=source=polydra", "-o=yaml"]
    wait_for(lambda: "chip-1" in kubectl(*events), "an event, sent as that user", TIMEOUT)
    assert vm.exists("/var/cache/polydra/cache")
    kubectl("delete", "pod", "plugin", f"--timeout={TIMEOUT}s")
