"""A failed chip's way back into service: by the guide of docs/maintenance.md, and by repair."""

import os
import subprocess
from contextlib import closing

import pytest
from harness.build import BUILD, SOURCE
from harness.cluster import PODS, Pod, request
from harness.furiosa_host import FuriosaHost
from harness.guide import documented_steps, missing_lines
from harness.kubectl_plugin import kubectl_polydra
from harness.node import FAKE
from harness.program import clean_environment
from harness.tt_driver import TtDriver
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import TEMPLATES

TT, FURIOSA = "tenstorrent.com", "npu.furiosa.ai"
STATEFUL_SETS = "/apis/apps/v1/namespaces/default/statefulsets"


class MaintenanceGuide:
    """Takes the guide's steps in order, for this device."""

    def __init__(self, home, device):
        page = (SOURCE / "docs/maintenance.md").read_text()
        section = page.split("\n## A failed chip, from alert to return\n")[1].split("\n## ")[0]
        self.steps = documented_steps(section.replace("npu0", device))
        self._environment = {
            "KUBECONFIG": os.environ["KUBECONFIG"],
            "HOME": str(home),
            "PATH": f"{BUILD}/bin:{os.environ['PATH']}",
        }

    def take(self, command, *, status=0, shown=None):
        """`shown` replaces the page's output, which is that of a Furiosa card under two pods."""
        commands, documented = self.steps.pop(0)
        assert f"kubectl polydra {command}" in commands
        done = subprocess.run(
            ["bash", "-ec", commands],
            env=clean_environment(self._environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=150,
            check=False,
        )
        print(commands, done.stdout, sep="")
        assert (done.returncode, missing_lines(shown or documented, done.stdout)) == (status, [])


@pytest.fixture
def serve(node):
    """Starts the StatefulSet `serve`, with one device of the class for each pod."""

    def start(device_class, replicas):
        claim = {"devices": {"requests": [request(driver=device_class)]}}
        node.api.create(TEMPLATES, {"metadata": {"name": "serve"}, "spec": {"spec": claim}})
        resources = {"claims": [{"name": "chips"}]}
        pod = {
            "terminationGracePeriodSeconds": 1,
            "resourceClaims": [{"name": "chips", "resourceClaimTemplateName": "serve"}],
            "containers": [
                {"name": "main", "image": "localhost/busybox:test", "resources": resources}
            ],
        }
        labels = {"app": "serve"}
        spec = {
            "replicas": replicas,
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        node.api.create(STATEFUL_SETS, {"metadata": {"name": "serve"}, "spec": spec})
        pods = [Pod(node.api, f"serve-{index}") for index in range(replicas)]
        wait_for(lambda: all(one.exists() for one in pods))
        return [one.wait_until_running() for one in pods]

    yield start
    for path in (STATEFUL_SETS, TEMPLATES):
        node.api.delete(f"{path}?propagationPolicy=Background")


def condition_of(node):
    conditions = node.api.get("/api/v1/nodes/node-1")["status"]["conditions"]
    return [one["reason"] for one in conditions if one["type"] == "AcceleratorsUnhealthy"]


def wait_until_waiting(pod):
    wait_for(pod.exists)
    pod.wait_until_unschedulable()


def test_a_dead_furiosa_card_is_found_drained_explained_and_returned(node, serve, controllers):
    host = FuriosaHost(node.host_root, count=1)
    node.mirror_nodes()
    node.install("furiosa", health_interval_ms=100)
    node.apply_example("furiosa/deviceclasses.yaml")
    controllers.start(wait_for="node_condition")
    guide = MaintenanceGuide(node.root, "npu0")
    with host.beating():
        node.serve(FURIOSA)
        pods = serve(f"4core.{FURIOSA}", 2)
        host.kill(0)
        wait_until_equal(lambda: condition_of(node), ["UnhealthyDevices"])
        guide.take("devices --unhealthy")
        guide.take("drain")
        wait_until_waiting(pods[0])
        guide.take("why")
        guide.take("reset", status=1)
        assert condition_of(node) == ["UnhealthyDevicesCordoned"]

        host.restore(0)
        wait_until_equal(lambda: condition_of(node), ["NoUnhealthyDevices"])
        assert [pod.status["phase"] for pod in pods] == ["Pending"] * 2
        guide.take("uncordon")
        assert "npu0pe" in pods[1].wait_until_running().run("ls /dev/rngd")
    assert guide.steps == []


@pytest.mark.alpha_gates_off
def test_a_hung_tenstorrent_chip_is_drained_reset_and_returned_without_alpha_gates(node, serve):
    host = TtHost(node.host_root, "p150a")
    node.mirror_nodes()
    node.install("tt", health_interval_ms=100)
    guide = MaintenanceGuide(node.root, "tt-0")
    with closing(TtDriver(host, node.root / "driver.sock")) as driver, host.beating():
        node.serve(TT, **driver.environment)
        (pod,) = serve(TT, 1)
        host.hang(0)
        node.wait_for_devices(0, TT)
        guide.take("devices --unhealthy")
        guide.take("drain", shown="pod default/serve-0 is evicted\ntt-0 is drained...")
        wait_until_waiting(pod)
        guide.take("why")
        guide.take("reset", shown="tt-0 is reset")
        assert driver.calls_on(0).count("reset") == 1

        wait_for(lambda: '"unhealthy"' not in str(node.slices(TT)), "the chip to be healthy")
        assert (node.devices(TT), pod.status["phase"]) == ({}, "Pending")
        guide.take("uncordon")
        assert pod.run("ls /dev/tenstorrent") == "0"


def test_repair_returns_a_failed_chip_to_the_pod_that_it_evicted(node, serve, controllers):
    node.install("fake", chips=1)
    node.serve()
    (pod,) = serve(FAKE, 1)
    before = node.api.get(f"{PODS}/{pod.name}")["metadata"]["uid"]
    controller = controllers.start(
        "--repair-enabled=true",
        "--repair-unhealthy-seconds=0",
        "--repair-healthy-seconds=0",
        "--repair-relapse-seconds=0",
    )
    node.tell_chip("chip-0", "unhealthy")
    controller.wait_for_log("RepairSucceeded", timeout=60)
    wait_for(pod.exists)
    assert "EvictedForRepair" in pod.wait_until_running().events()
    assert node.api.get(f"{PODS}/{pod.name}")["metadata"]["uid"] != before


# The node's resource outlives the plugin, and would hide a DeviceClass's of the same name.
@pytest.mark.alpha_gates_off
def test_a_device_plugins_chip_is_drained(node):
    node.config["mode"] = "device-plugin"
    node.config["kubernetes"]["kubeconfig"] = f"{os.environ['CLUSTER_DIR']}/kubelet.conf"
    node.install("fake", chips=2)
    node.start().wait_for_log("registered with the kubelet")
    limit = {"resources": {"limits": {"polydra.dev/fake": 1}}}
    holder, other = (node.create_pod(containers=[limit]) for _ in range(2))
    other.wait_until_running()
    chip = "chip-" + holder.wait_until_running().env()["FAKE_VISIBLE_CHIPS"]
    assert kubectl_polydra(node.api.kubeconfig, "drain", "node-1", chip).returncode == 0
    assert (holder.exists(), "running" in other.container["state"]) == (False, True)
