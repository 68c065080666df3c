"""Pods that ask for google.com/tpu among their limits, with and without the controller."""

import json
import subprocess

import pytest
from harness.api import RESOURCE, ApiError
from harness.cluster import PODS, Pod
from harness.commands import table_rows
from harness.tpu_node import TPU, TpuNode, geometry, vfio
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import Webhook, container

LIMIT = "google.com/tpu"
SHOW = ["sh", "-c", "echo $(find /dev/vfio -type c | wc -l) $TPU_CHIPS_PER_HOST_BOUNDS"]


@pytest.fixture(autouse=True)
def eight_chips(node):
    node.install("tpu")
    TpuNode(node).plug("v6e", 8)
    node.mirror_nodes()
    node.add_class(TPU, f'device.driver == "{TPU}"', extendedResourceName=LIMIT)
    node.serve(TPU)


@pytest.fixture
def webhook(node, controllers):
    webhook = Webhook(controllers, "default", tpu_limits=True)
    webhook.start()
    yield webhook
    node.api.delete(f"{RESOURCE}/namespaces/default/resourceclaimtemplates")
    webhook.close()


def asking(count, name="main", **more):
    return container(name, resources={"limits": {LIMIT: count}}, **more)


def pod_with(node, *counts, init=None):
    mains = [asking(count, f"main{number or ''}") for number, count in enumerate(counts)]
    inits = [asking(init, "init", command=SHOW)] if init else []
    return node.create_pod(containers=mains, initContainers=inits)


def chips_in(pod, name="main"):
    return set(pod.wait_until_running().run("find /dev/vfio -type c", name).split())


def init_saw(pod):
    return pod.api.request("GET", f"{PODS}/{pod.name}/log?container=init").decode().strip()


def test_with_the_controller_a_pod_gets_a_block_or_waits_holding_nothing(node, webhook):
    assert chips_in(pod_with(node, 1)) == vfio(0)
    four = pod_with(node, 4)
    assert (chips_in(four), geometry(four.env())) == (vfio(4, 5, 6, 7), "v6e-8 2x4 2,2,1 1,1,1")
    waiting = pod_with(node, 4)
    waiting.wait_until_unschedulable()
    assert chips_in(pod_with(node, 2)) == vfio(2, 3)
    assert chips_in(pod_with(node, 1)) == vfio(1)
    with pytest.raises(ApiError, match="google.com/tpu: 3, which no TPU host can give"):
        pod_with(node, 3)
    by_class = {"limits": {f"deviceclass.resource.kubernetes.io/{TPU}": 4}}
    with pytest.raises(ApiError, match="use one of the two names"):
        node.create_pod(containers=[asking(1), container("other", resources=by_class)])
    four.delete()
    assert chips_in(waiting) == vfio(4, 5, 6, 7)


def test_with_the_controller_an_init_container_shares_a_block_with_the_main_one(node, webhook):
    pod_with(node, 1).wait_until_running()
    pod = pod_with(node, 2, init=4)
    assert (chips_in(pod), geometry(pod.env())) == (vfio(4, 5), "v6e-8 2x4 1,2,1 1,1,1")
    assert init_saw(pod) == "5 2,2,1"


def test_the_annotation_of_a_sub_slice_reaches_the_driver(node, webhook):
    def create(shape):
        annotations = {"cloud.google.com/gke-tpu-slice-topology": shape}
        spec = {"containers": [asking(4)], "terminationGracePeriodSeconds": 1}
        node.api.create(PODS, {"metadata": {"name": "a", "annotations": annotations}, "spec": spec})
        return Pod(node.api, "a")

    with pytest.raises(ApiError, match="must be a shape such as 2x4"):
        create("four")
    assert geometry(create("2x2").wait_until_running().env()) == "v6e-4 2x2 2,2,1 1,1,1"


def test_a_converted_pod_can_be_applied_again(node, webhook):
    spec = {"containers": [asking(8)], "terminationGracePeriodSeconds": 1}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "twice"}, "spec": spec}
    for _ in range(2):
        subprocess.run(["kubectl", "apply", "-f-"], input=json.dumps(pod), text=True, check=True)
    assert chips_in(Pod(node.api, "twice")) == vfio(*range(8))


def test_without_the_controller_stranded_chips_are_shown_with_their_pod_and_the_fix(node):
    pod_with(node, 1).wait_until_running()
    stuck = pod_with(node, 4)
    wait_for(lambda: "only Kubernetes can change that" in stuck.events(), "the refusal")
    assert "index {1,2,3,4} do not form a block" in stuck.events()

    rows = [row for row in table_rows(node.command("devices").stdout) if "stranded" in row]
    assert [row.split()[1] for row in rows] == ["1", "2", "3", "4"]
    assert f"default/{stuck.name}(stranded)" in rows[0]
    assert "delete the pod" in rows[0]
    assert node.agent.metric("polydra_device_stranded_info", pod=stuck.name) == [1] * 4
    assert sum(node.agent.metric("polydra_device_allocated")) == 5
    doctor = " ".join(node.command("doctor").stdout.split())
    assert f"of pod {stuck.name} cannot be prepared" in doctor
    assert "strands the devices 1, 2, 3, 4" in doctor

    stuck.delete()
    wait_until_equal(lambda: node.agent.metric("polydra_device_stranded_info"), [])


def test_without_the_controller_an_init_container_with_more_chips_runs(node):
    pod = pod_with(node, 1, init=4)
    assert len(chips_in(pod)) == 2
    assert (init_saw(pod), geometry(pod.env())) == ("5 2,2,1", "v6e-8 2x4 1,1,1 1,1,1")


def test_containers_are_credited_only_with_their_own_chips(node):
    pod = pod_with(node, 1, 1)
    chips = {name: chips_in(pod, name) - {"/dev/vfio/vfio"} for name in ("main", "main1")}

    def credited():
        devices = json.loads(node.command("devices", "-o", "json").stdout)
        held = [(h["container"], f"/dev/vfio/{d['name']}") for d in devices for h in d["holders"]]
        return {name: {chip for holder, chip in held if holder == name} for name in chips}

    wait_until_equal(credited, chips)
