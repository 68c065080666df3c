"""helm upgrade under running pods, for someone who has chosen that agents overlap."""

import os
import signal
from contextlib import contextmanager

import pytest
from harness.churn import pods_coming_and_going
from harness.node import FAKE
from harness.release import is_ready
from harness.waiting import wait_for, wait_until_equal


def values(host_network):
    overlap = {"rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0}}
    plugin = {"hostNetwork": host_network, "updateStrategy": overlap}
    return {"backends": {"fake": {"chips": 64}}, "kubeletPlugin": plugin}


@contextmanager
def controllers_paused(node):
    node.signal_component("kube-controller-manager", signal.SIGSTOP)
    try:
        yield
    finally:
        node.signal_component("kube-controller-manager", signal.SIGCONT)


@pytest.mark.parametrize(("host_network", "old_one_crashes"), [(False, True), (True, False)])
def test_no_pod_fails_during_a_surge(node, release, host_network, old_one_crashes):
    release.install(**values(host_network))
    resident = node.run_pod()
    container = resident.container["containerID"]

    with pods_coming_and_going(node) as wait_for_more:
        release.apply("--set=config.log.level=debug", **values(host_network))
        wait_for(lambda: len(release.agents()) == 2, "a second agent")
        # Or the overlap would last only a moment.
        with controllers_paused(node):
            wait_until_equal(lambda: [*map(is_ready, release.agents())], [True, True], timeout=90)
            wait_for_more()
            if old_one_crashes:
                os.kill(release.pid(release.agents()[0]), signal.SIGKILL)
        release.wait_until_rolled_out()
        wait_for_more()

    assert resident.container["containerID"] == container
    wait_until_equal(lambda: len([*node.kubelet_dir.glob(f"plugins_registry/{FAKE}*")]), 1)
    resident.delete()
    wait_until_equal(node.leftovers, [])


def test_on_the_host_network_the_old_agent_does_not_vouch_for_a_new_one(node, release, root):
    release.install(**values(True))
    old = release.agent["metadata"]["name"]
    unwatched = f"--set=kubeletPlugin.kubeletRegistrarDirectoryPath={root}"
    release.apply(unwatched, **values(True))
    wait_for(
        lambda: f"is {root} the directory" in release.events(),
        "the probe to name the path",
        timeout=90,
    )
    node.run_pod().delete()
    assert [(a["metadata"]["name"] == old, is_ready(a)) for a in release.agents()] == [
        (True, True),
        (False, False),
    ]

    release.helm("rollback", "polydra")
    wait_until_equal(lambda: [a["metadata"]["name"] for a in release.agents()], [old], timeout=60)
