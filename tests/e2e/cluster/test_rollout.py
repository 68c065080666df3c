"""A rollout to the real node, with real pods, budgets and Jobs."""

import pytest
from harness.accelerator_config import CONFIGS, Config, install_crd
from harness.cluster import request
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

TT = "tenstorrent.com"
NODE = "/api/v1/nodes/node-1"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


@pytest.fixture
def host(node, controllers):
    host = TtHost(node.host_root, count=2)
    node.mirror_nodes()
    node.install("tt")
    node.add_class(TT, f'device.driver == "{TT}"', extendedResourceName="example.com/tt")
    install_crd(node.api)
    with host.beating():
        node.serve(TT)
        yield host
    node.api.delete(CONFIGS)
    node.api.delete(BUDGETS)
    wait_for(lambda: not node.api.get(NODE)["spec"].get("unschedulable"))
    node.api.patch(NODE, {"metadata": {"labels": {"polydra.dev/host-managed-driver": None}}})


def roll_out(node, script, **policy):
    driver = {
        "version": "3.1.0",
        "image": "localhost/busybox:test",
        "command": ["sh", "-ec", script],
        "hostManagedIf": ["test", "-d", "/host/var/lib/dkms/tenstorrent"],
        "mounts": [
            {"hostPath": str(node.host_root), "mountPath": "/host"},
            {"hostPath": str(node.cdi_dir), "mountPath": "/cdi", "readOnly": True, "create": True},
        ],
    }
    rollout = {"backend": "tt", "driver": driver, "upgradePolicy": {"autoUpgrade": True, **policy}}
    return Config(node.api, "tt", runAgent=False, rollout=rollout)


def test_the_driver_is_replaced_once_its_pods_have_gone(node, host, controllers):
    claimant = node.create_pod(node.request_claim(request(driver=TT)))
    extended = node.create_pod(containers=[{"resources": {"limits": {"example.com/tt": 1}}}])
    bystander = node.create_pod()
    for pod in (claimant, extended, bystander):
        pod.wait_until_running()
    node.api.patch(
        f"/api/v1/namespaces/default/pods/{extended.name}", {"metadata": {"labels": {"a": "b"}}}
    )
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}}
    node.api.create(BUDGETS, {"metadata": {"name": "b"}, "spec": budget})
    controller = controllers.start(wait_for="rollouts")

    # As rmmod would, it fails while a chip is prepared.
    config = roll_out(
        node, "! ls /cdi | grep . && echo $TARGET_VERSION >/host/sys/module/tenstorrent/version"
    )
    wait_for(lambda: not claimant.exists(), timeout=60)
    kept = f"waiting for pod default/{extended.name} (kept by its disruption budget)"
    wait_until_equal(lambda: config.rollout["nodes"][0]["message"], kept)
    assert node.api.get(NODE)["spec"]["unschedulable"]
    assert node.attributes("tt-0", TT)["driverVersion"] == "2.9.1-pre"

    controller.kill()
    node.api.delete(BUDGETS)
    controllers.start()
    config.wait_for_rollout("Complete", upToDate=1, timeout=90)
    assert node.attributes("tt-0", TT)["driverVersion"] == "3.1.0"
    assert not node.api.get(NODE)["spec"].get("unschedulable")
    assert not extended.exists()
    assert "running" in bystander.container["state"]


def test_a_failed_installer_is_quoted_and_a_host_with_dkms_is_left_alone(node, host, controllers):
    controllers.start(wait_for="rollouts")
    config = roll_out(node, "echo no kernel headers; exit 7")
    (failed,) = config.wait_for_rollout("Halted", timeout=90)["nodes"]
    assert 'exit status 7, after "no kernel headers"' in failed["message"]
    config.delete()

    (node.host_root / "var/lib/dkms/tenstorrent").mkdir(parents=True)
    (skipped,) = roll_out(node, "exit 7").wait_for_rollout("Complete", timeout=90, skipped=1)[
        "nodes"
    ]
    assert skipped["state"] == "HostManaged"
