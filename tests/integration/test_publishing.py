"""ResourceSlices: their content, and their repair after others change them."""

import json

import pytest
from harness.api import SLICES
from harness.node import FAKE, ODD
from harness.proxy import Answer
from harness.waiting import wait_for, wait_until_equal


def test_a_slice_describes_the_devices_and_belongs_to_its_node(node, kubelet):
    (published,) = node.slices()
    (owner,) = published["metadata"]["ownerReferences"]
    assert owner["uid"] == node.api.get(f"/api/v1/nodes/{node.name}")["metadata"]["uid"]
    assert published["spec"]["pool"] == {
        "name": node.name,
        "generation": 1,
        "resourceSliceCount": 1,
    }
    version = node.command("--version").stdout.split()[1]
    own = {"index": 2, "model": "fake", "unit": "chip"}
    assert node.attributes("chip-2").items() >= {**own, "driverVersion": version}.items()
    assert node.devices()["chip-2"]["capacity"] == {"memory": {"value": "16Gi"}}


def test_a_node_without_chips_is_idle_ready_and_publishes_nothing(node, proxy):
    node.install("fake")
    node.install("tpu")
    node.start()
    node.agent.wait_until_ready()
    node.agent.wait_for_log("idle until", count=2)
    assert node.agent.log.count("idle until") == 2
    assert list(node.kubelet_dir.glob("plugins_registry/*")) == []
    assert node.slices(None) == []
    assert {seen.method for seen in proxy.seen} <= {"GET"}


@pytest.mark.concurrency
def test_slices_deleted_just_after_they_were_written_return_every_time(node, kubelet):
    for _ in range(12):
        (published,) = wait_for(node.slices, timeout=5)
        node.api.delete(f"{SLICES}/{published['metadata']['name']}")
    node.wait_for_devices(4)


def test_an_edited_slice_is_repaired_and_a_previous_drivers_is_replaced(node, kubelet):
    (published,) = node.slices()
    spec = {**published["spec"], "devices": [{"name": "stale"}]}
    node.api.patch(f"{SLICES}/{published['metadata']['name']}", {"spec": spec})
    node.api.create(SLICES, {"metadata": {"generateName": "old-"}, "spec": spec})
    wait_until_equal(lambda: list(node.devices()), [f"chip-{n}" for n in range(4)])


def test_slices_follow_a_node_that_was_created_again(node, kubelet):
    node.api.delete(f"/api/v1/nodes/{node.name}")
    node.api.delete(f"{SLICES}/{node.slices()[0]['metadata']['name']}")
    node.agent.wait_for_log(f"no Node named {node.name}")
    uid = node.api.create("/api/v1/nodes", {"metadata": {"name": node.name}})["metadata"]["uid"]
    assert wait_for(node.slices)[0]["metadata"]["ownerReferences"][0]["uid"] == uid


def test_1024_devices_are_split_and_one_fault_rewrites_one_slice(node, proxy):
    node.install("fake", chips=1024)
    node.start()
    node.wait_for_devices(1024)
    assert {one["spec"]["pool"]["resourceSliceCount"] for one in node.slices()} == {16}
    before = proxy.slice_writes()
    node.tell_chip("chip-700", "unhealthy")
    node.wait_for_taints({"chip-700": "unhealthy:NoSchedule"})
    assert proxy.slice_writes() - before == 1
    assert node.kubelet().can_prepare(node.claim("chip-1023"))


def test_the_api_server_accepts_devices_whose_values_had_to_be_sanitized(node):
    node.install("odd")
    node.tell_odd("beyond-limits")
    node.start()
    devices = node.wait_for_devices(4, ODD)
    (long,) = (name for name in devices if name.startswith("xxx"))
    assert devices[long]["capacity"] == {"round": {"value": "1M"}}
    node.agent.wait_for_log('"banner" is "not a version"')
    assert node.kubelet(ODD).can_prepare(node.claim(long, driver=ODD))


def test_the_agent_is_unready_until_its_slices_are_accepted(node, proxy):
    refusal = Answer(403, {"kind": "Status", "message": "a policy says no"})
    proxy.rule = lambda seen: refusal if seen.writes_slice else None
    node.install("fake", chips=1)
    node.start()
    node.kubelet()
    wait_for(lambda: "a policy says no" in node.agent.probe("/readyz")[1])
    assert node.agent.probe("/readyz")[0] == 503
    proxy.rule = lambda _: None
    node.agent.wait_until_ready()


def test_a_server_that_alters_slices_causes_no_write_loop(node, proxy):
    def alter(seen):
        seen.body = seen.body.replace(b'"string":"fake"', b'"string":"else"')

    proxy.rule = alter
    node.install("fake", chips=2)
    node.start()
    node.wait_for_devices(2)
    assert node.attributes("chip-0")["model"] == "else"
    node.tell_chip("chip-0", "degraded")
    node.wait_for_taints({"chip-0": "degraded:NoSchedule"})
    node.tell_chip("chip-0", None)
    node.wait_for_taints({})
    assert proxy.slice_writes() <= 4


def test_excluded_devices_are_neither_offered_nor_prepared(node):
    node.install("fake", chips=3, partitions=1, exclude=["chip-0", "chip-1-part-0", "Chip2"])
    node.start().wait_for_log('exclude has "Chip2", which matches no device')
    assert list(node.wait_for_devices(3)) == ["chip-1", "chip-2", "chip-2-part-0"]
    assert not node.kubelet().can_prepare(node.claim("chip-0-part-0"))


def test_partitions_share_counters_with_their_chip_and_go_when_turned_off(node):
    node.install("fake", chips=10, partitions=4)
    node.start()
    devices = node.wait_for_devices(50)
    # From Kubernetes 1.35 the counters are in slices of their own, which are written last.
    node.agent.wait_until_ready()
    counter_sets = (one["spec"].get("sharedCounters") for one in node.slices())
    assert [len(one) for one in counter_sets if one] == [8, 2]
    assert len(devices["chip-9"]["consumesCounters"][0]["counters"]) == 4
    assert devices["chip-9-part-3"]["consumesCounters"] == [
        {"counterSet": "chip-9", "counters": {"3": {"value": "1"}}}
    ]
    node.install("fake", partitions=0)
    node.restart()
    node.wait_for_devices(10)
    assert node.taints() == {}


@pytest.mark.alpha_gates_off
def test_without_counters_only_whole_chips_are_offered(node, proxy):
    node.install("fake", chips=2, partitions=2)
    node.start()
    assert list(node.wait_for_devices(2)) == ["chip-0", "chip-1"]
    assert proxy.slice_writes() == 1
    assert "drops shared counters" in node.agent.log


def test_counters_move_to_their_own_slice_where_the_server_wants_that(node, proxy):
    """The proxy enforces the rule of 1.35, and stores the slices itself, as 1.34 refuses them."""
    written = {}

    def as_1_35(seen):
        if seen.method != "POST" or "resourceslices" not in seen.path:
            return None
        sent = json.loads(seen.body)
        if {"devices", "sharedCounters"} <= set(sent["spec"]):
            return Answer(422, {"message": "only one of sharedCounters or devices is allowed"})
        if seen.writes_slice:
            # Only the first write counts. The agent repeats it, because its list finds no slices.
            written.setdefault(sent["metadata"]["name"], sent["spec"])
        return Answer(201, sent)

    proxy.rule = as_1_35
    node.install("fake", chips=2, partitions=2)
    node.start()
    wait_until_equal(lambda: len(written), 2)
    with_devices, with_counters = (written[name] for name in sorted(written))
    assert all(device["consumesCounters"] for device in with_devices["devices"])
    assert [one["name"] for one in with_counters["sharedCounters"]] == ["chip-0", "chip-1"]
    assert with_devices["pool"] == with_counters["pool"]


def serve_only(proxy, *versions):
    def rule(seen):
        if seen.path == "/apis/resource.k8s.io":
            return Answer(200, {"versions": [{"version": version} for version in versions]})
        if "resource.k8s.io" in seen.path and seen.path.split("/")[3] not in versions:
            return Answer(404, {"kind": "Status", "details": {}})
        return None

    proxy.rule = rule


@pytest.mark.older_apis
@pytest.mark.parametrize("version", ["v1beta2", "v1beta1"])
def test_an_older_api_version_is_used_until_it_goes(node, proxy, version):
    serve_only(proxy, "v1alpha3", "v1beta1", version)
    node.install("fake", chips=2, partitions=2)
    node.tell_chip("chip-1", "degraded")
    node.start()
    assert node.wait_for_devices(6)["chip-0"]["consumesCounters"]
    assert len(node.taints()) == 3
    assert node.attributes("chip-1")["index"] == 1
    assert node.kubelet().can_prepare(node.claim("chip-0"))
    node.agent.wait_until_ready()
    assert proxy.slice_writes() == len(node.slices())
    for resource in ("/resourceslices", "/resourceclaims"):
        assert {seen.path.split("/")[3] for seen in proxy.seen if resource in seen.path} == {
            version
        }

    serve_only(proxy, "v1")
    node.tell_chip("chip-1", None)
    node.wait_for_taints({})
    assert node.kubelet().can_prepare(node.claim("chip-1"))


def test_a_cluster_without_dra_is_named_as_the_cause(node, proxy):
    serve_only(proxy)
    node.install("fake", chips=1)
    node.start().wait_for_log(f"publishing {FAKE}: .*DRA needs Kubernetes")
