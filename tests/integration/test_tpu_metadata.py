"""The metadata server: hosts of larger slices, notices, and a server that fails."""

import json
import socket
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from harness.kubelet import Refused
from harness.metadata_server import MetadataServer
from harness.tpu_node import TpuNode, geometry
from harness.waiting import wait_for

ADDRESSES = [f"192.0.2.{number}" for number in range(1, 5)]
ATTRIBUTES = {
    "tpu-env": "ACCELERATOR_TYPE: 'v6e-16'\nTOPOLOGY: '4x4'\nWORKER_ID: '2'\n",
    "worker-network-endpoints": ",".join(f"unknown:unknown:{one}" for one in ADDRESSES),
}


@pytest.fixture
def metadata():
    with MetadataServer(ATTRIBUTES) as server:
        yield server


@pytest.fixture
def tpu(node, metadata):
    tpu = TpuNode(node)
    tpu.use(metadata)
    return tpu


def workers(env):
    return {name: value for name, value in env.items() if name.startswith("TPU_WORKER_")}


def test_a_host_of_a_larger_slice_gets_its_peers_unless_the_claim_omits_them(tpu):
    tpu.serve(accelerator="tpu-v6e-slice")
    env = tpu.container().env
    assert geometry(env) == "v6e-16 4x4 2,2,1 2,2,1"
    assert workers(env) == {"TPU_WORKER_ID": "2", "TPU_WORKER_HOSTNAMES": ",".join(ADDRESSES)}
    assert set(tpu.attribute("workerId").values()) == {2}

    kept = tpu.container(omit_env=["TPU_WORKER_*", "TPU_HOST_BOUNDS", "KUBERNETES_NODE_NAME"]).env
    assert env.keys() - kept.keys() == {*workers(env), "TPU_HOST_BOUNDS", "KUBERNETES_NODE_NAME"}
    assert tpu.container(omit_env=["*"]).env == {}


def test_a_worker_id_without_host_names_is_not_passed_on(tpu, metadata):
    del metadata.attributes["worker-network-endpoints"]
    tpu.serve()
    assert workers(tpu.container().env) == {}


def test_tpu7x_is_known_by_gkes_labels(tpu, metadata):
    prefix = "cloud.google.com/gke-tpu"
    metadata.attributes = {"kube-labels": f"{prefix}-accelerator=tpu7x,{prefix}-topology=4x4x4"}
    tpu.serve("tpu7x")
    assert geometry(tpu.container().env) == "tpu7x-128 4x4x4 2,2,1 2,2,4"


def test_a_dynamic_slices_host_keeps_its_mode_and_partitions_through_an_outage(node, tpu, metadata):
    labels = "gke-tpu-accelerator=tpu7x", "gke-accelerator-topology-mode=PROVISION_ONLY"
    metadata.attributes = {
        "kube-labels": ",".join(f"cloud.google.com/{label}" for label in labels),
        "accelerator_topology_id": '{"2x2x1": "c0ffee", "4x4x4": "f00d"}',
    }
    features = node.root / "features.d/polydra-tpu"
    features.parent.mkdir()
    node.config["labels"] = {"feature_dir": str(features.parent)}
    tpu.plug("tpu7x")
    for status in (None, 500, 404):
        metadata.status = status
        tpu.start(devices=4)
        wait_for(lambda: features.exists() and "partition-4x4x4-id=f00d" in features.read_text())
        assert set(tpu.attribute("topologyMode").values()) == {"PROVISION_ONLY"}
        env = tpu.container().env
        assert (geometry(env), workers(env)) == ("- - 2,2,1 -", {})
        stated = tpu.container("0", "2", slice_topology="4x4x20").env
        assert geometry(stated) == "tpu7x-640 4x4x20 1,2,1 4,2,20"
        node.agent.stop()
        features.unlink(missing_ok=True)


def test_it_is_not_asked_without_chips_or_when_all_is_known(node, tpu, metadata):
    tpu.start(accelerator="tpu-v6e-slice", chip_count=4, topology="2x2")
    node.agent.wait_for_log("no devices; idle")
    tpu.plug()
    tpu.wait_for_topology("2x2")
    assert metadata.requests == []
    assert "libcurl" not in Path(f"/proc/{node.agent.hosts()['tpu']}/maps").read_text()


def test_it_is_asked_directly_whatever_proxy_the_environment_names(tpu):
    with MetadataServer() as proxy:
        tpu.environment |= {"http_proxy": f"http://{proxy.address}", "no_proxy": ""}
        tpu.serve()
        tpu.wait_for_topology("4x4")
        assert proxy.requests == []


def test_a_value_that_is_too_large_is_refused(node, tpu, metadata):
    metadata.attributes["tpu-env"] += "#" * (256 << 10)
    tpu.serve()
    node.agent.wait_for_log("the response is too large")
    tpu.wait_for_topology(None)


def test_a_404_delays_nothing_and_is_asked_again(node, tpu, metadata):
    metadata.status = 404
    tpu.label({"tpu.google.com/topology": "4x8"})
    tpu.plug()
    tpu.start()
    wait_for(lambda: metadata.requests)
    asked = time.monotonic()
    node.agent.wait_for_log("with 4 chips on this host")
    # A backend that took a 404 for no answer would wait at least the 1.5 s that a slow server gets.
    assert time.monotonic() - asked < 1.2
    tpu.wait_for_topology("4x8")
    metadata.status = None
    tpu.wait_for_topology("4x4")


def test_a_slow_server_delays_the_chips_by_under_two_seconds(node, tpu, metadata):
    metadata.delay = 60
    tpu.plug()
    tpu.start()
    wait_for(lambda: metadata.requests)
    asked = time.monotonic()
    node.agent.wait_for_log("with 4 chips on this host, topology unknown")
    assert time.monotonic() - asked < 2
    tpu.wait_for_topology(None)
    assert set(tpu.container().nodes) > {"/dev/vfio/3"}


def test_a_failing_server_never_makes_a_single_host_and_is_asked_again(node, tpu, metadata):
    metadata.status = 503
    tpu.serve()
    node.agent.wait_for_log("HTTP status 503")
    node.agent.wait_for_log("this may be one host of several")
    with pytest.raises(Refused, match="topology is not known"):
        tpu.container("0")
    devices = tpu.kubelet.prepare(tpu.claim())
    env = node.container(devices).env
    assert (geometry(env), workers(env)) == ("- - - -", {})
    assert "TPU_SKIP_MDS_QUERY" not in env

    metadata.status = None
    tpu.wait_for_topology("4x4")
    wait_for(lambda: node.container(devices).env.get("TPU_WORKER_ID") == "2", "a new spec")


def test_an_absent_server_is_reported_and_labels_still_count(node, tpu):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = tpu.environment["GCE_METADATA_HOST"] = f"127.0.0.1:{deaf.getsockname()[1]}"
        tpu.serve()
        node.agent.wait_for_log(f"cannot ask the metadata server at {address}")
        tpu.wait_for_topology(None)
        tpu.label({"tpu.google.com/topology": "4x4"})
        tpu.start()  # Sooner than the next poll of the labels.
        tpu.wait_for_topology("4x4")


@pytest.mark.parametrize("status", [404, 500])
def test_its_last_answer_outlasts_a_failure_and_a_restart(node, tpu, metadata, status):
    tpu.serve()
    before = tpu.container().env
    node.agent.stop()
    metadata.status = status
    tpu.start()
    node.agent.wait_for_log("what it last said stands")
    after = tpu.container().env
    assert (geometry(after), workers(after)) == (geometry(before), workers(before))


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("preempted", "TRUE", "preempting"),
        ("maintenance-event", "TERMINATE_ON_HOST_MAINTENANCE", "TERMINATE_ON_HOST_MAINTENANCE"),
        ("upcoming-maintenance", '{"maintenance_status": "ONGOING"}', "ongoing"),
    ],
)
def test_a_notice_degrades_every_chip_until_it_is_withdrawn(tpu, metadata, name, value, reason):
    quiet = metadata.instance
    tpu.serve()
    metadata.instance = {**quiet, name: value}
    tpu.wait_for_health(dict.fromkeys("0123", "degraded"))
    assert reason in tpu.reason("0")
    metadata.instance = quiet
    tpu.wait_for_health({})


def test_scheduled_maintenance_degrades_chips_only_within_the_lead_time(tpu, metadata):
    def schedule(hours):
        start = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
        notice = {"maintenance_status": "PENDING", "window_start_time": start}
        metadata.instance["upcoming-maintenance"] = json.dumps(notice)

    tpu.serve(maintenance_lead_seconds=3 * 3600)
    schedule(hours=2)
    tpu.wait_for_health(dict.fromkeys("0123", "degraded"))
    schedule(hours=7 * 24)
    tpu.wait_for_health({})
    assert "cannot ask the metadata server" not in tpu.node.agent.log


def test_a_fully_described_host_can_ask_for_notices_alone(tpu, metadata):
    metadata.instance["preempted"] = "TRUE"
    described = {"accelerator": "tpu-v6e-slice", "chip_count": 1, "topology": "1x1"}
    tpu.serve(count=1, maintenance_notices=True, **described)
    tpu.wait_for_health({"0": "degraded"})
    assert not [path for path in metadata.requests if "attributes" in path]
