"""A kubelet whose root is not /var/lib/kubelet, in a cluster with the default feature gates."""

import json

from harness.kubectl_plugin import kubectl_polydra
from harness.release import FAKE_CONTROL, kubelet_dir
from harness.waiting import wait_for, wait_until_equal

BACKENDS = {"fake": {"chips": 4}}


def test_one_value_moves_sockets_and_mounts(node, release):
    assert str(kubelet_dir()) != "/var/lib/kubelet"
    release.install(backends=BACKENDS, hostPaths={"kubelet": str(kubelet_dir())})
    pod = node.run_pod()
    assert pod.run("ls /dev/fake") == "0"
    wait_for(lambda: pod.name in release.kubectl("exec", "--", "polydra", "devices"), "the holder")
    pod.delete()
    wait_until_equal(node.leftovers, [])


def test_as_a_device_plugin_it_serves_pods_and_is_upgraded_under_them(node, release):
    def offered():
        allocatable = node.api.get("/api/v1/nodes/node-1")["status"]["allocatable"]
        return allocatable.get("polydra.dev/fake")

    def holders():
        result = kubectl_polydra(node.api.kubeconfig, "devices", "-o", "json", HOME=str(node.root))
        return {(one["source"], *one["pods"]) for one in json.loads(result.stdout)}

    def run_pod():
        limits = {"resources": {"limits": {"polydra.dev/fake": 2}}}
        return node.create_pod(containers=[limits]).wait_until_running()

    release.install(mode="device-plugin", backends=BACKENDS)
    wait_until_equal(offered, "4")
    first = run_pod()
    release.install("--set=config.log.level=debug", mode="device-plugin", backends=BACKENDS)
    second = run_pod()
    chips = [chip for pod in (first, second) for chip in pod.run("ls /dev/fake").split()]
    assert sorted(chips) == ["0", "1", "2", "3"]
    assert first.container["restartCount"] == 0
    wait_until_equal(holders, {("agent", f"default/{pod.name}") for pod in (first, second)})

    for pod in (first, second):
        pod.delete()
    wait_until_equal(lambda: list(FAKE_CONTROL.glob("setup/*")), [], timeout=60)
