"""Preparing and unpreparing, and what a claim may and may not ask for."""

import json
from dataclasses import replace

import grpc
import pytest
from harness.api import CLAIMS
from harness.kubelet import Claim, Refused
from harness.node import FAKE, ODD, opaque
from harness.waiting import wait_for

SHARES = ["11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"]


def test_the_driver_registers_with_every_version(node, kubelet):
    assert (kubelet.info.type, kubelet.info.name) == ("DRAPlugin", FAKE)
    assert kubelet.info.endpoint == str(node.kubelet_dir / "plugins" / FAKE / "dra.sock")
    assert kubelet.info.supported_versions == [
        "v1.DRAPlugin",
        "v1beta1.DRAPlugin",
        "v1.DRAResourceHealth",
        "v1alpha1.DRAResourceHealth",
    ]


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_a_claim_is_prepared_and_leaves_nothing_behind(node, kubelet, version):
    kubelet.version = version
    claim = node.claim("chip-1", "chip-3")
    devices = kubelet.prepare(claim)
    assert [(d.device_name, d.pool_name, d.request_names) for d in devices] == [
        ("chip-1", node.name, ["chips"]),
        ("chip-3", node.name, ["chips"]),
    ]
    assert all(d.cdi_device_ids[0].endswith(f"{claim.uid}-{d.device_name}") for d in devices)
    container = node.container(devices)
    assert set(container.nodes) == {"/dev/fake/1", "/dev/fake/3"}
    assert container.env["FAKE_VISIBLE_CHIPS"] == "1,3"
    assert "containerEdits" not in json.loads(node.specs()[0].read_text())
    kubelet.unprepare(claim)
    kubelet.unprepare(claim)
    assert node.leftovers() == []


def test_a_container_is_given_each_cdi_id_once(node, kubelet):
    """CRI-O applies an id as often as it gets it, hooks included."""
    requests = {"chip-0": "a", "chip-1": "b", "chip-2": "a", "chip-3": "b"}
    claim = node.claim(*({"device": chip, "request": name} for chip, name in requests.items()))
    devices = kubelet.prepare(claim)
    ids = [one for device in devices for one in device.cdi_device_ids]
    assert len(ids) == len(set(ids))
    assert node.container(devices, "a").env["FAKE_VISIBLE_CHIPS"] == "0,2"
    assert node.container(devices, "b").env["FAKE_VISIBLE_CHIPS"] == "1,3"


def test_each_bad_claim_of_a_batch_gets_its_own_error(node, kubelet):
    good = node.claim("chip-0")
    bad = {
        "was not found": Claim("a1", "missing"),
        "is not allocated": node.claim(),
        "was replaced": replace(node.claim("chip-1"), uid="b2"),
        'unknown device "chip-9"': node.claim("chip-2", "chip-9"),
        'in the pool "elsewhere"': node.claim({"device": "chip-3", "pool": "elsewhere"}),
        "allocated to it twice": node.claim("chip-3", "chip-3"),
    }
    results = kubelet.prepare_batch(*bad.values(), good)
    for cause, claim in bad.items():
        assert cause in results[claim.uid].error
        assert claim.name in results[claim.uid].error
    assert node.container(results[good.uid].devices).env["FAKE_VISIBLE_CHIPS"] == "0"
    assert node.setups() == {"chip-0": [good.uid]}


def test_repeats_and_unprepare_need_no_api_server_and_reset_nothing(node, proxy, kubelet):
    claim = node.claim("chip-0")
    first = kubelet.prepare(claim)
    proxy.go_down()
    node.restart()
    kubelet = node.kubelet()
    assert kubelet.prepare(claim) == first
    assert node.setups() == {"chip-0": [claim.uid]}
    kubelet.unprepare(claim)
    assert node.leftovers() == []


def test_a_held_device_is_refused_by_its_holders_name_also_after_a_restart(node, kubelet):
    holder, newcomer = node.claim("chip-0"), node.claim("chip-1", "chip-0")
    node.write_kubelet_state({holder: kubelet.prepare(holder)})
    node.delete_claim(holder)
    node.restart()
    kubelet = node.kubelet()
    with pytest.raises(Refused, match=f"chip-0 is held by claim default/{holder.name}"):
        kubelet.prepare(newcomer)
    assert list(node.setups()) == ["chip-0"]
    kubelet.unprepare(holder)
    assert kubelet.can_prepare(newcomer)


def test_each_driver_prepares_only_its_own_device_of_the_same_name(node):
    node.install("fake", chips=1)
    node.install("odd")
    node.start()
    claim = node.claim("chip-0", {"device": "chip-0", "driver": ODD, "request": "other"})
    (fake,), (odd,) = node.kubelet().prepare(claim), node.kubelet(ODD).prepare(claim)
    assert (fake.request_names, odd.request_names) == (["chips"], ["other"])
    assert set(node.container([fake, odd]).nodes) == {"/dev/fake/0", "/dev/odd"}
    node.kubelet(ODD).unprepare(claim)
    assert set(node.container([fake]).nodes) == {"/dev/fake/0"}


def test_requests_get_their_own_lists_and_answer_by_their_main_name(node, kubelet):
    first = [{"device": f"chip-{n}", "request": "first/big"} for n in (0, 1)]
    devices = kubelet.prepare(node.claim(*first, {"device": "chip-2", "request": "second"}))
    assert node.container(devices, "first").env["FAKE_VISIBLE_CHIPS"] == "0,1"
    assert node.container(devices, "second").env["FAKE_VISIBLE_CHIPS"] == "2"


def test_admin_access_joins_a_busy_device_and_changes_nothing(node, kubelet):
    owner = node.claim("chip-0", config=[opaque({"note": "owner"})])
    admin = node.claim({"device": "chip-0", "adminAccess": True}, config=[opaque({"note": "mine"})])
    owned = kubelet.prepare(owner)
    assert node.container(kubelet.prepare(admin)).env["FAKE_NOTE"] == "mine"
    kubelet.unprepare(admin)
    assert node.setups() == {"chip-0": [owner.uid]}
    assert node.container(owned).env["FAKE_NOTE"] == "owner"

    kubelet.prepare(admin)
    kubelet.unprepare(owner)
    assert kubelet.can_prepare(node.claim("chip-0"))


def test_a_claims_parameters_beat_its_classs_and_later_ones_beat_earlier(node, kubelet):
    config = [
        opaque({"note": "early"}, requests=["a", "b"]),
        opaque({"apiVersion": "any/v1", "kind": "Any", "note": "late"}, requests=["b/sub"]),
        opaque({"note": "class"}, source="FromClass"),
        opaque({"unknown": 1}, driver="other.example.com"),
    ]
    requests = ["a", "b/sub", "c"]
    results = [{"device": f"chip-{n}", "request": name} for n, name in enumerate(requests)]
    devices = kubelet.prepare(node.claim(*results, config=config))
    notes = [node.container(devices, name).env["FAKE_NOTE"] for name in "abc"]
    assert notes == ["early", "late", "class"]


def nested(depth):
    return {"note": json.loads("[" * depth + "]" * depth)}


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"notte": "x"}, 'unknown parameter "notte"; the nearest valid one is note'),
        ({"note": {"path": "/etc"}}, "note must be text, not an object"),
        ({"note": 5}, "note must be text, not 5"),
        ({"note": "a\0b"}, "note holds a NUL"),
        (nested(200), "note must be text, not a list"),
    ],
)
def test_a_wrong_parameter_fails_the_claim_by_name(node, kubelet, parameters, cause):
    with pytest.raises(Refused, match=cause):
        kubelet.prepare(node.claim("chip-0", config=[opaque(parameters)]))
    assert node.leftovers() == []


def test_a_tenants_text_stays_text(node, kubelet):
    text = '"}],"hooks":[{"path":"/bin/sh"}]\n../../etc/passwd \x1b[2J {} %s \u2028'
    container = node.container(
        kubelet.prepare(node.claim("chip-0", config=[opaque({"note": text})]))
    )
    assert container.env["FAKE_NOTE"] == text
    assert (container.hooks, container.mounts) == ([], {})
    with pytest.raises(Refused):
        kubelet.prepare(node.claim("chip-1", config=[opaque({"x\nFORGED\x1b": 1})]))
    assert "x\\x0aFORGED\\x1b" in node.agent.log


def test_no_output_has_a_tenants_control_characters(node, kubelet):
    text = "FORGED\u202e\u2066\x1b[2J\r\x9b"
    held = node.claim("chip-0", config=[opaque({"note": text})])
    user = {"resource": "pods", "name": text, "uid": "1"}
    node.api.patch(f"{CLAIMS}/{held.name}/status", {"status": {"reservedFor": [user]}})
    kubelet.prepare(held)
    with pytest.raises(Refused) as refusal:
        kubelet.prepare(node.claim("chip-1", config=[opaque({text: 1})]))

    outputs = [str(refusal.value), node.agent.log]
    outputs += [node.agent.probe(path)[1] for path in ("/", "/metrics")]
    for command in ("claims", "devices"):
        outputs += [node.command(command, *how).stdout for how in ((), ("-o", "json"))]
    for output in outputs:
        assert "FORGED" in output
        assert not set(output) & set("\u202e\u2066\x1b\r\x9b")


def test_names_and_uids_choose_no_path(node, proxy, kubelet):
    bystander = node.root / "victim.json"
    bystander.write_text("{}")
    hostile = [
        Claim("../../../../victim", "c"),
        Claim("/../../victim", "c"),
        Claim("", "c"),
        Claim("u" * 5000, "c"),
        Claim("u1", "../../secrets/token"),
        Claim("u2", "c?watch=true\nFORGED"),
        Claim("u3", "c", namespace=".."),
    ]
    assert all("valid" in result.error for result in kubelet.prepare_batch(*hostile).values())
    kubelet.unprepare(*hostile)
    assert not [seen for seen in proxy.seen if "namespaces" in seen.path]
    assert bystander.exists()
    assert "\nFORGED" not in node.agent.log


def test_oversized_calls_are_refused_and_the_agent_goes_on(node, kubelet):
    with pytest.raises(grpc.RpcError, match="at most 256 claims"):
        kubelet.prepare_batch(*(Claim(f"u{n}", "c") for n in range(257)))
    with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
        kubelet.prepare(Claim("u", "c" * 2**21))
    assert kubelet.can_prepare(node.claim("chip-0"))


def test_shares_of_a_device_coexist_but_not_with_an_exclusive_claim(node):
    node.install("odd")
    node.tell_odd("shareable")
    node.start()
    assert node.wait_for_devices(2, ODD)["chip-0"]["allowMultipleAllocations"]
    kubelet = node.kubelet(ODD)
    for share in SHARES:
        result = {"device": "chip-0", "shareID": share, "consumedCapacity": {"memory": "1Ki"}}
        devices = kubelet.prepare(node.claim(result, driver=ODD))
        assert devices[0].share_id == share
        assert node.container(devices).env["ODD_SHARE"] == "1024"
    assert not kubelet.can_prepare(node.claim("chip-0", driver=ODD))
    calls = (node.backend_dir / "odd.so.calls").read_text().split()
    assert [call for call in calls if "prepare" in call] == ["prepare", "prepare-beside-others"]


def test_an_all_or_nothing_group_is_not_split(node):
    node.install("odd")
    node.tell_odd("grouped")
    node.start()
    with pytest.raises(Refused, match="must take all of chip-0, chip-1"):
        node.kubelet(ODD).prepare(node.claim("chip-0", driver=ODD))
    assert node.kubelet(ODD).can_prepare(node.claim("chip-0", "chip-1", driver=ODD))


def test_a_chip_and_its_partition_are_never_both_prepared(node):
    node.install("fake", chips=1, partitions=2)
    node.start()
    kubelet = node.kubelet()
    halves = [node.claim(f"chip-0-part-{n}") for n in (0, 1)]
    assert [list(node.container(kubelet.prepare(half)).nodes) for half in halves] == [
        ["/dev/fake/0.0"],
        ["/dev/fake/0.1"],
    ]
    kubelet.unprepare(halves[0])
    with pytest.raises(Refused, match="chip-0 overlaps chip-0-part-1"):
        kubelet.prepare(node.claim("chip-0"))


def test_a_deleted_or_altered_spec_is_restored_unasked(node, kubelet):
    kubelet.prepare(node.claim("chip-0"))
    (spec,) = node.specs()
    content = spec.read_text()

    def restored():
        return spec.exists() and spec.read_text() == content

    for harm in (
        spec.unlink,
        lambda: spec.write_text("{"),
        lambda: node.cdi_dir.rename(node.root / "x"),
    ):
        harm()
        wait_for(restored, timeout=5)
    node.agent.stop()
    spec.unlink()
    node.start()
    wait_for(restored, timeout=5)
