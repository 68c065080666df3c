"""A pod that is waiting for a node's devices starts at its first try."""

import pytest
from harness.node import FAKE
from harness.waiting import wait_for

pytestmark = pytest.mark.alpha_gates_off


@pytest.fixture
def waiting(node):
    node.add_class(FAKE, f'device.driver == "{FAKE}"')
    pod = node.create_pod(node.request_claim())
    pod.wait_until_unschedulable()
    return pod


def assert_starts_at_the_first_try(pod):
    def settled():
        return "FailedPrepareDynamicResources" in pod.events() or pod.status["phase"] == "Running"

    wait_for(settled, "the pod to run")
    assert "FailedPrepareDynamicResources" not in pod.events()


def test_on_a_node_whose_agent_starts(node, waiting):
    node.install("fake", chips=1)
    node.start()
    assert_starts_at_the_first_try(waiting)


def test_on_a_node_that_gets_the_backend_dropped_in(node, waiting):
    node.config["backends"]["fake"] = {"chips": 1}
    node.install("odd")
    node.start().wait_until_ready()
    node.install("fake")
    assert_starts_at_the_first_try(waiting)


def test_after_a_restart_of_the_kubelet_slices_return_only_once_it_has_registered(fake):
    (before,) = fake.slices()
    fake.signal_component("kubelet")
    wait_for(
        lambda: [
            one for one in fake.slices() if one["metadata"]["uid"] != before["metadata"]["uid"]
        ],
        "the slice to be made anew",
        timeout=60,
    )
    assert fake.agent.log.count(f"{FAKE}: registered with the kubelet") == 2
    assert_starts_at_the_first_try(fake.create_pod(fake.request_claim()))
