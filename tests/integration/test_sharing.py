"""The setting `shares`, with consumable capacity and with replicas."""

import json
import shutil
import uuid

import pytest
from harness.api import CLAIMS
from harness.kubelet import Refused
from harness.node import FAKE, ODD
from harness.waiting import wait_for, wait_until_equal

GIB = 2**30


def share(node, device="chip-0", **capacity):
    amounts = {"shares": "1", "memory": "4Gi", **capacity}
    return node.claim({"device": device, "shareID": str(uuid.uuid4()), "consumedCapacity": amounts})


def serve(node, devices, **settings):
    node.install("fake", **{"chips": 1, "shares": 3, **settings})
    node.start()
    node.wait_for_devices(devices)
    return node.kubelet()


def test_shares_are_published_with_policies_and_counted_by_the_agent_too(node):
    kubelet = serve(node, 1)
    chip = node.devices()["chip-0"]
    assert chip["allowMultipleAllocations"]
    assert {name: one["requestPolicy"]["default"] for name, one in chip["capacity"].items()} == {
        "shares": "1",
        "memory": "5461Mi",
    }
    small, large, late = share(node), share(node, shares="2", memory="8Gi"), share(node)
    assert node.container(kubelet.prepare(small)).env["FAKE_MEMORY_0"] == str(4 * GIB)
    kubelet.prepare(large)
    with pytest.raises(Refused, match="chip-0 has 3 shares, the claim needs 1, and 3 are held by"):
        kubelet.prepare(late)
    assert (
        node.agent.metric("polydra_shares_held")
        == node.agent.metric("polydra_shares_offered")
        == [3]
    )
    assert node.agent.metric("polydra_share_amount", claim=large.name, capacity="memory") == [
        8 * GIB
    ]
    (listed,) = json.loads(node.command("devices", "-o", "json").stdout)
    assert {one["claim"]: one["share"]["shares"] for one in listed["holders"]} == {
        small.name: 1,
        large.name: 2,
    }
    assert "holds a share of it" in node.command("devices", "reset", "chip-0").stderr

    kubelet.unprepare(large)
    assert node.setups() == {"chip-0": [small.uid]}
    kubelet.prepare(late)
    kubelet.unprepare(small, late)
    assert not node.leftovers()


@pytest.mark.concurrency
def test_of_shares_that_come_and_go_together_exactly_one_is_first_and_one_is_last(node):
    node.install("odd", shares=4)
    node.tell_odd("shareable", "concurrent")
    node.start()
    node.wait_for_devices(2, ODD)
    kubelet, log = node.kubelet(ODD), node.backend_dir / "odd.so.calls"
    for _ in range(5):
        results = [{"device": "chip-0", "shareID": str(uuid.uuid4())} for _ in range(4)]
        claims = [node.claim(result, driver=ODD) for result in results]
        log.write_text("")
        assert not any(result.error for result in kubelet.prepare_batch(*claims).values())
        prepares = [call for call in log.read_text().split() if call.startswith("prepare")]
        assert prepares == ["prepare", *["prepare-beside-others"] * 3]
        kubelet.unprepare(*claims)
        unprepares = [call for call in log.read_text().split() if call.startswith("unprepare")]
        assert unprepares == [*["unprepare-beside-others"] * 3, "unprepare"]


@pytest.mark.alpha_gates_off
def test_each_replica_has_its_health_status_and_record(node):
    kubelet = serve(node, 6, chips=2)
    claims = {name: node.claim(name) for name in ("chip-0-replica-0", "chip-0-replica-2")}
    answers = {claim: kubelet.prepare(claim) for claim in claims.values()}
    for name, claim in claims.items():
        (device,) = answers[claim]
        assert (device.device_name, device.share_id) == (name, "")
        assert node.container([device]).env["FAKE_VISIBLE_CHIPS"] == "0"

    node.tell_chip("chip-0", "unhealthy")
    assert all(name.startswith("chip-1-") for name in node.wait_for_devices(3))
    health = next(kubelet.health())
    assert health["chip-0-replica-2"].health == health["chip-0"].health != health["chip-1"].health

    def conditions():
        status = node.api.get(f"{CLAIMS}/{claims['chip-0-replica-2'].name}")["status"]
        return {one["device"]: one["conditions"][1]["reason"] for one in status.get("devices", [])}

    wait_until_equal(conditions, {"chip-0-replica-2": "Unhealthy"})

    node.write_kubelet_state(answers)
    node.agent.kill()
    shutil.rmtree(node.state_dir / "drivers" / FAKE / "claims")
    node.config["backends"]["fake"]["shares"] = 2
    node.start().wait_for_log("rebuilt the record of claim", count=2)
    assert "chip-0-replica-2" in next(node.kubelet().health())
    node.kubelet().unprepare(claims["chip-0-replica-0"])
    assert node.setups() == {"chip-0": [claims["chip-0-replica-2"].uid]}


@pytest.mark.alpha_gates_off
def test_a_held_chip_is_shared_only_once_its_holder_is_gone(node, kubelet):
    claim = node.claim("chip-0")
    kubelet.prepare(claim)
    node.config["backends"]["fake"]["shares"] = 2
    node.restart()
    assert "chip-0" in node.wait_for_devices(7)
    node.kubelet().unprepare(claim)
    assert "chip-0" not in node.wait_for_devices(8)


@pytest.mark.parametrize(
    ("backend", "shares", "cause"),
    [
        ("tpu", 2, "backends.tpu.shares is 2, but the devices of tpu cannot be shared"),
        ("tt", 2, "backends.tt.shares is 2, but the devices of tt cannot be shared"),
        ("furiosa", 2, "backends.furiosa.shares is 2, but the devices of furiosa cannot be"),
        ("odd", 2, "backends.odd.shares is 2, but none of its devices can be shared"),
        ("fake", 0, "backends.fake.shares must be from 1 to 256"),
    ],
)
def test_the_setting_is_refused_by_name(node, backend, shares, cause):
    node.install(backend, shares=shares)
    result = node.command("config", "check")
    assert result.returncode == 1
    assert cause in result.stderr


def test_a_share_that_is_adopted_leaves_room_for_the_others(node):
    driver = "gpu.example.com"
    node.replace_host_file("old-share", "old")
    node.install("gpu", "gpu_like", shares=2)
    node.start().wait_for_log("adopted claim old")
    results = [{"device": "gpu-0", "shareID": str(uuid.uuid4())} for _ in range(2)]
    claims = [node.claim(result, driver=driver) for result in results]
    assert [node.kubelet(driver).can_prepare(claim) for claim in claims] == [True, False]


def test_a_partition_exists_from_its_first_share_to_its_last(node):
    kubelet = serve(node, 3, partitions=2, on_demand=True)
    first, second = share(node, "chip-0-part-1"), share(node, "chip-0-part-1")
    assert not node.partitions()
    instances = {
        node.container(kubelet.prepare(one)).env["FAKE_INSTANCE_0_1"] for one in (first, second)
    }
    assert instances == {first.uid}
    kubelet.unprepare(first)
    assert node.partitions() == ["chip-0-part-1"]

    # No container may start without its partition, nor on the next one that is made.
    (node.state_dir / "backends/fake/partitions/chip-0-part-1").unlink()
    wait_for(lambda: not node.specs(), "the spec to be removed")
    with pytest.raises(Refused, match="the partition chip-0-part-1 does not exist"):
        kubelet.prepare(second)
    node.agent.kill()
    node.reboot()
    node.start()
    assert node.container(node.kubelet().prepare(second)).env["FAKE_INSTANCE_0_1"] == second.uid
    node.kubelet().unprepare(second)
    assert not node.leftovers()
