"""Upgrades on a node that has no CPU, no memory or no pod to spare."""

import os
from pathlib import Path

import pytest
import yaml
from harness.accelerator_config import Config, wait_until_served
from harness.chart import CHART, released_chart, run
from harness.release import IN_NAMESPACE, is_ready
from harness.waiting import wait_for, wait_until_equal

BACKENDS = {"fake": {"chips": 4}}
WAIT = ("--wait", "--timeout=120s")
FORMER_REQUESTS = {"cpu": "20m", "memory": "64Mi"}


def allocatable(node):
    return node.api.get("/api/v1/nodes/node-1")["status"]["allocatable"]


def pod_with_a_chip(node, **requests):
    claim = node.request_claim()
    resources = {"claims": [{"name": claim}], "requests": requests}
    return node.create_pod(claim, containers=[{"resources": resources}])


def fill(node, pods_with_former_requests=0):
    """With a job that leaves 5m of CPU and 1Mi of memory free."""
    room = allocatable(node)
    cpu = int(room["cpu"]) * 1000 - 20 * pods_with_former_requests - 5
    memory = int(room["memory"].removesuffix("Ki")) - 1024 * (64 * pods_with_former_requests + 1)
    return pod_with_a_chip(node, cpu=f"{cpu}m", memory=f"{memory}Ki").wait_until_running()


def assert_untouched(pod):
    assert pod.exists(), pod.events()
    assert "DisruptionTarget" not in [one["type"] for one in pod.status["conditions"]]
    assert pod.container["restartCount"] == 0
    assert pod.run("ls /dev/fake") == pod.env()["FAKE_VISIBLE_CHIPS"]


def wait_until_replaced(release, upgrade):
    """Until each pod of the release's namespace has a ready successor."""

    def pods():
        found = release.api.get(f"{IN_NAMESPACE}/pods")["items"]
        return {pod["metadata"]["name"]: is_ready(pod) for pod in found}

    before = pods()
    upgrade()
    wait_until_equal(
        lambda: [ready and name not in before for name, ready in pods().items()],
        [True] * len(before),
        timeout=120,
    )


@pytest.fixture
def limit_pods(node, release):
    """Sets the kubelet's maxPods."""
    config = Path(os.environ["CLUSTER_DIR"], "kubelet.yaml")
    usual, usual_limit = config.read_text(), allocatable(node)["pods"]

    def limit(count):
        config.write_text(f"{usual}maxPods: {count}\n" if count else usual)
        node.signal_component("kubelet")
        wait_until_equal(lambda: allocatable(node)["pods"], str(count or usual_limit), timeout=60)

    yield limit
    limit(None)


@pytest.fixture(autouse=True)
def namespace(node, release):
    release.make_namespace()
    yield
    release.remove_configs()


def test_from_the_first_release_a_job_lives_though_a_waiting_pod_takes_the_room(
    node, release, root
):
    controller = {"enabled": True, "replicas": 1}
    # Only today's image is built.
    tag = f"--set=image.tag={yaml.safe_load((CHART / 'Chart.yaml').read_text())['appVersion']}"
    release.apply(tag, *WAIT, chart=released_chart(root), backends=BACKENDS, controller=controller)
    job = fill(node, pods_with_former_requests=2)
    waiting = pod_with_a_chip(node, cpu="45m", memory="129Mi")
    waiting.wait_until_unschedulable()

    upgrade = ("upgrade", "polydra", CHART, *WAIT)
    wait_until_replaced(release, lambda: release.helm(*upgrade, "--reuse-values"))
    # Its prepare may have come while there was no agent.
    waiting.retry().wait_until_running()
    assert "Preempted" not in run("kubectl", "get", "events", "-A")

    # Now nothing at all is free, and the values are this chart's.
    wait_until_replaced(release, lambda: release.helm(*upgrade, "--reset-then-reuse-values"))
    assert_untouched(job)
    assert_untouched(waiting)


def test_at_the_pod_limit_only_a_pod_that_took_the_agents_place_is_preempted(
    node, release, limit_pods
):
    limit_pods(2)
    release.install(backends=BACKENDS)
    job = fill(node)
    newcomer = pod_with_a_chip(node)
    newcomer.wait_until_unschedulable()
    upgrade = ("--set=config.log.level=debug", *WAIT)
    wait_until_replaced(release, lambda: release.apply(*upgrade, backends=BACKENDS))
    assert_untouched(job)
    if newcomer.exists():
        assert newcomer.status["phase"] == "Pending"
    else:
        assert "Preempted" in newcomer.events()


def test_a_configs_agent_and_the_controller_are_replaced_with_everything_short(
    node, release, limit_pods
):
    limit_pods(4)
    values = {"kubeletPlugin": {"enabled": False}, "controller": {"enabled": True}}
    release.apply(*WAIT, **values)
    wait_until_served(node.api)
    # As the first release's controller made its DaemonSet.
    overlap = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0}}
    former = {"updateStrategy": overlap, "resources": {"requests": FORMER_REQUESTS}}
    config = Config(node.api, "fake", backends=BACKENDS, **former)
    wait_for(lambda: config.status.get("numberReady") == 1, "the agent", timeout=90)
    job = fill(node, pods_with_former_requests=1)

    def upgrade():
        config.change(updateStrategy=None, resources=None)
        release.apply("--set=config.log.level=debug", **values)

    wait_until_replaced(release, upgrade)
    assert_untouched(job)
    job.delete()
