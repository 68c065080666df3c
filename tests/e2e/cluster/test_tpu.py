"""The shipped TPU examples, and a takeover from Google's Go driver, with real pods."""

import socket

import pytest
import yaml
from harness.api import RESOURCE
from harness.build import SOURCE
from harness.cluster import PODS, Pod, request
from harness.go_tpu_driver import VARIABLES, GoTpuDriver
from harness.tpu_node import TPU, TpuNode, geometry, vfio
from harness.waiting import wait_for, wait_until_equal

EXAMPLES = SOURCE / "packaging/examples/tpu"
TEMPLATES = f"{RESOURCE}/namespaces/default/resourceclaimtemplates"


@pytest.fixture
def tpu(node):
    node.install("tpu")
    node.api.create(
        f"{RESOURCE}/deviceclasses", yaml.safe_load((EXAMPLES / "deviceclass.yaml").read_text())
    )
    yield TpuNode(node)
    node.api.delete(TEMPLATES)


def plug(tpu, count):
    host = tpu.plug("v6e", count)
    tpu.node.mirror_nodes()
    return host


def apply(node, example, name="", **container):
    """As shipped, but in the cluster's one image, and kept running."""
    *templates, pod = yaml.safe_load_all((EXAMPLES / f"{example}.yaml").read_text())
    for template in templates:
        if not node.api.find(f"{TEMPLATES}/{template['metadata']['name']}"):
            node.api.create(TEMPLATES, template)
    (main,) = pod["spec"]["containers"]
    main["command"][-1] += "; trap 'exit 0' TERM; sleep inf & wait"
    main.update(name="main", image="localhost/busybox:test", **container)
    pod["metadata"]["name"] += name
    return Pod(node.api, node.api.create(PODS, pod)["metadata"]["name"])


def nodes_in(pod):
    return set(pod.wait_until_running().run("find /dev/vfio -type c").split())


def occupy(node, *indexes):
    requests = (request(f"chip-{i}", TPU, f"a.index == {i}") for i in indexes)
    return node.run_pod(*requests)


def test_two_pods_share_an_eight_chip_host_as_four_and_two(node, tpu):
    plug(tpu, 8)
    node.serve(TPU)
    four = apply(node, "four-chips")
    assert nodes_in(four) == vfio(0, 1, 2, 3)
    two = apply(node, "two-chips", securityContext={"runAsUser": 1000, "runAsGroup": 1000})
    assert nodes_in(two) == vfio(4, 5)
    assert geometry(four.env()) == "v6e-8 2x4 2,2,1 1,1,1"
    assert geometry(two.env()) == "v6e-8 2x4 1,2,1 1,1,1"

    # Logs need no root, and are the claim's own.
    two.run("id -u >/tmp/tpu_logs/tpu_driver.INFO")
    assert [log.read_text() for log in tpu.log_dir.glob("*/*")] == ["1000\n"]
    assert four.run("ls /tmp/tpu_logs") == ""
    node.api.delete(PODS)
    wait_until_equal(lambda: [*node.leftovers(), *tpu.log_dir.iterdir()], [])


def test_on_a_fragmented_host_only_valid_runs_are_picked(node, tpu):
    plug(tpu, 8)
    node.serve(TPU)
    occupy(node, 0, 3, 5)
    apply(node, "four-chips").wait_until_unschedulable()
    assert nodes_in(apply(node, "two-chips")) == vfio(6, 7)
    apply(node, "two-chips", "-more").wait_until_unschedulable()
    assert nodes_in(apply(node, "one-chip")) == vfio(1)


def test_the_example_with_a_limit_runs(node, tpu):
    plug(tpu, 8)
    node.serve(TPU)
    four = apply(node, "extended-resource")
    assert (nodes_in(four), geometry(four.env())) == (vfio(0, 1, 2, 3), "v6e-8 2x4 2,2,1 1,1,1")


def test_a_claim_for_all_waits_on_a_host_with_an_excluded_chip_and_blocks_no_one(node, tpu):
    plug(tpu, 8)
    node.install("tpu", exclude=["7"])
    node.serve(TPU)
    apply(node, "all-chips").wait_until_unschedulable()
    assert nodes_in(apply(node, "four-chips")) == vfio(0, 1, 2, 3)
    assert nodes_in(apply(node, "two-chips")) == vfio(4, 5)
    apply(node, "two-chips", "-more").wait_until_unschedulable()


def test_a_claim_for_all_waits_for_a_missing_chip_and_omit_env_lets_the_pod_win(node, tpu):
    host = plug(tpu, 4)
    host.lose(2)
    node.serve(TPU)
    pod = apply(node, "own-variables")
    pod.wait_until_unschedulable()
    host.restore(2)
    assert nodes_in(pod) == vfio(0, 1, 2, 3)
    env = pod.env()
    assert (env["TPU_WORKER_HOSTNAMES"], env["TPU_TOPOLOGY"]) == ("trainer-0.trainer", "2x2")


def test_the_sub_slice_example_is_told_its_own_shape(node, tpu):
    plug(tpu, 4)
    node.install("tpu", topology="4x4")
    node.serve(TPU)
    env = apply(node, "sub-slice").wait_until_running().env()
    assert geometry(env) == "v6e-4 2x2 2,2,1 1,1,1"
    assert (env["TPU_WORKER_ID"], env["TPU_WORKER_HOSTNAMES"]) == ("0", "localhost")


@pytest.fixture
def vbar():
    """Listens on the one address that the cluster's own network namespace always has."""
    with socket.create_server(("10.96.0.1", 8353)) as listener:
        listener.settimeout(30)
        yield listener


def test_without_node_ip_a_pod_on_a_bridge_reaches_the_vbar_agent(node, tpu, vbar):
    plug(tpu, 4).set_default_route("lo")
    node.serve(TPU)
    pod = apply(node, "all-chips").wait_until_running()
    # In the background, since nc ends only once the connection has been accepted and closed.
    pod.run("url=$VBAR_CONTROL_SERVICE_URL; nc ${url%:*} ${url##*:} </dev/null >/dev/null 2>&1 &")
    # The other connections are the backend's checks.
    wait_for(lambda: accept(vbar) == pod.status["podIP"], "the pod's connection")
    assert "vbar" not in node.agent.log


def accept(listener):
    connection, (address, _) = listener.accept()
    connection.close()
    return address


@pytest.mark.usefixtures("vbar")
def test_a_standalone_spec_gets_the_vbar_url_once_the_host_has_a_route(node, tpu):
    node.config["mode"] = "standalone"
    del node.config["kubernetes"]["kubeconfig"]
    host = plug(tpu, 4)
    host.set_default_route(None)
    node.install("tpu", accelerator="tpu-v6e-slice")
    node.start().wait_for_log("containers are not told where")
    wait_for(lambda: "all" in node.cdi_names("google.com/tpu"))
    host.set_default_route("lo")
    host.rescan()
    wait_until_equal(
        lambda: node.resolve(["google.com/tpu=all"]).env.get("VBAR_CONTROL_SERVICE_URL"),
        "10.96.0.1:8353",
    )


def test_a_pod_of_the_go_driver_runs_on_restarts_and_is_cleaned_up(node, tpu):
    plug(tpu, 4)
    with GoTpuDriver(node).serving():
        wait_for(lambda: node.slices(TPU), "the kubelet to register the old driver")
        old = node.run_pod(request(driver=TPU, count=None))
    container = old.container["containerID"]
    node.serve(TPU)
    node.agent.wait_for_log("adopted claim")
    new = apply(node, "all-chips")
    new.wait_until_unschedulable()
    assert old.container["containerID"] == container

    # Both old specs have to be made again, as the runtime resolves their ids at each start.
    specs = node.specs()
    for spec in specs:
        spec.unlink()
    wait_until_equal(node.specs, specs)
    old.restart_container()
    assert nodes_in(old) == vfio(0, 1, 2, 3)
    assert VARIABLES.items() <= old.env().items()

    old.delete()
    assert nodes_in(new) == vfio(0, 1, 2, 3)
    new.delete()
    wait_until_equal(node.leftovers, [])
