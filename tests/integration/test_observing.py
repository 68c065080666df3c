"""Metrics, node labels, logs and claims' status."""

import fcntl
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from http.client import HTTPConnection

import grpc
import pytest
from harness.api import CLAIMS
from harness.kubelet import Refused
from harness.node import FAKE
from harness.proxy import Answer
from harness.waiting import wait_for, wait_until_equal

FEATURES = "etc/kubernetes/node-feature-discovery/features.d"


def test_calls_requests_and_restarts_are_counted(node, kubelet):
    agent = node.agent
    assert agent.metric("polydra_prepare_errors_total", backend="fake") == [0]
    claim = node.claim("chip-0")
    kubelet.prepare(claim)
    assert agent.metric("polydra_device_allocated") == [1, 0, 0, 0]
    assert agent.metric("polydra_device_allocation_info", device="chip-0", claim=claim.name) == [1]
    with pytest.raises(Refused):
        kubelet.prepare(node.claim("chip-9"))
    kubelet.unprepare(claim)
    assert agent.metric("polydra_prepare_duration_seconds_count") == [2]
    assert agent.metric("polydra_prepare_errors_total") == [1]
    assert agent.metric("polydra_unprepare_duration_seconds_count") == [1]
    assert agent.metric("polydra_device_allocation_info") == []
    (reads,) = agent.metric("polydra_api_requests_total", method="GET", resource="resourceclaims")
    assert reads >= 2
    os.kill(agent.hosts()["fake"], signal.SIGKILL)
    wait_until_equal(lambda: agent.metric("polydra_backend_restarts_total"), [1])
    wait_until_equal(lambda: agent.metric("polydra_backend_up"), [1])


@pytest.fixture
def awkward(lone_node):
    lone_node.config.update(mode="standalone", metrics={"interval_seconds": 1})
    lone_node.config["timeouts"]["call_seconds"] = 120
    lone_node.install("awkward", hang=str(lone_node.root / "hang"))
    lone_node.start()
    wait_for(lambda: lone_node.agent.metric("polydra_device_energy_joules_total"))
    return lone_node


def test_readings_that_cannot_be_metrics_are_dropped(awkward):
    assert awkward.agent.metric("polydra_device_energy_joules_total") == [7]
    assert awkward.agent.metric("polydra_device_healthy") == [1, 1]
    text = awkward.agent.probe("/metrics")[1]
    assert not any(word in text for word in ("Not a name", "voltage", "watts"))
    awkward.agent.wait_for_log('the reading "Not a name " is dropped')


@pytest.mark.concurrency
def test_a_scrape_does_not_wait_for_a_hung_backend_nor_show_old_readings(awkward):
    (awkward.root / "hang").touch()
    wait_until_equal(lambda: awkward.agent.metric("polydra_device_energy_joules_total"), [])
    (awkward.root / "hang").unlink()
    wait_for(lambda: awkward.agent.metric("polydra_device_energy_joules_total"))


def test_telemetry_that_hangs_costs_the_backend_one_restart(lone_node):
    lone_node.config.update(mode="standalone", metrics={"interval_seconds": 1})
    lone_node.config["timeouts"]["call_seconds"] = 3
    lone_node.install("awkward", hang=str(lone_node.root))
    lone_node.install("fake", chips=1)
    agent = lone_node.start()
    agent.wait_for_log("no readings for .* hung in telemetry")

    def clock():
        return agent.metric("polydra_backend_readings_timestamp_seconds", backend="fake")[0]

    long_enough_to_hang_again = clock() + 5
    wait_for(lambda: clock() > long_enough_to_hang_again)
    assert agent.metric("polydra_backend_restarts_total", backend="awkward") == [1]
    assert agent.metric("polydra_ready") == [1]


def test_a_scrape_does_not_wait_for_a_frozen_agents_lock(node, kubelet):
    kubelet.prepare(node.claim("chip-0"))
    assert node.agent.metric("polydra_device_allocated") == [1, 0, 0, 0]
    with (node.state_dir / "drivers" / FAKE / "ledger.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert node.agent.metric("polydra_device_allocated") == [1, 0, 0, 0]
        assert node.command("probe").returncode == 0


@pytest.mark.parametrize("ranges", ["0-999999", "999999-", "0-1,5-999999"])
def test_a_request_for_a_range_gets_no_memory(awkward, ranges):
    for path in ("/", "/metrics"):
        with closing(HTTPConnection("127.0.0.1", awkward.agent.port, timeout=10)) as connection:
            connection.request("GET", path, headers={"Range": f"bytes={ranges}"})
            response = connection.getresponse()
            assert (response.status, response.read()) == (416, b"")


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_health_is_repeated_soon_after_an_overlapping_agent_ends(node, kubelet, ending):
    """The kubelet forgets the health of all the driver's devices when any stream ends."""
    old, arrivals = node.agent, {"old": [], "new": []}
    node.start()

    def follow(name, stream):
        with suppress(grpc.RpcError):
            for _ in stream:
                arrivals[name].append(time.monotonic())
        return time.monotonic()

    newer = node.kubelet(socket=f"{FAKE}_1-reg.sock")
    threads = ThreadPoolExecutor(2)
    old_stream_end = threads.submit(follow, "old", kubelet.health())
    threads.submit(follow, "new", newer.health())
    threads.shutdown(wait=False)
    wait_for(lambda: all(arrivals.values()))
    getattr(old, ending)()
    ended = old_stream_end.result()
    wait_for(lambda: sum(one > ended for one in arrivals["new"]) >= 2, "a repeat", timeout=8)


def labels_in(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return dict(line.split("=", 1) for line in lines if not line.startswith("#"))


def test_labels_follow_the_devices_and_expire(lone_node):
    lone_node.config["mode"] = "standalone"
    lone_node.install("fake", chips=2, partitions=2)
    lone_node.start().wait_until_ready()
    directory = lone_node.host_root / FEATURES
    assert not directory.exists()
    directory.mkdir(parents=True)
    file = directory / "polydra-fake"
    labels = wait_for(lambda: labels_in(file))
    assert labels["polydra.dev/fake.present"] == labels["fake.polydra.dev/present"] == "true"
    assert [
        labels[f"polydra.dev/fake.{key}"] for key in ("count", "model", "firmware-version")
    ] == [
        "2",
        "fake",
        "1.0.0",
    ]
    directive = file.read_text().splitlines()[0].removeprefix("# +expiry-time=")
    assert 3000 < datetime.fromisoformat(directive).timestamp() - time.time() <= 3600
    lone_node.tell_chip("chip-1", "gone")
    wait_until_equal(lambda: labels_in(file).get("polydra.dev/fake.count"), "1")
    file.unlink()
    wait_for(file.exists)
    (lone_node.backend_dir / "fake.so").unlink()
    wait_until_equal(lambda: list(directory.iterdir()), [])


def test_labels_are_made_valid_or_dropped(awkward):
    (awkward.host_root / FEATURES).mkdir(parents=True)
    assert wait_for(lambda: labels_in(awkward.host_root / FEATURES / "polydra-awkward")) == {
        "example.com/fine": "a-b-kubernetes.io-hostname-other",
        "polydra.dev/awkward.count": "2",
        "polydra.dev/awkward.model": "Big--one---rev.-2",
        "polydra.dev/awkward.present": "true",
    }


def test_json_logs_have_one_line_for_each_claim_and_health_change(node):
    node.install("fake", chips=2)
    agent = node.start("--log-format=json")
    kubelet, claim, stuck = node.kubelet(), node.claim("chip-0"), node.claim("chip-9")
    node.wait_for_devices(2)
    kubelet.prepare(claim)
    for _ in range(3):
        assert not kubelet.can_prepare(stuck)
    node.tell_chip("chip-1", 'un"known')
    agent.wait_for_log("unknown health")
    kubelet.unprepare(claim)
    lines = [json.loads(line) for line in agent.log.splitlines()]
    assert [line.get("devices") for line in lines if line.get("uid") == claim.uid] == [
        "chip-0",
        None,
    ]
    assert [line["level"] for line in lines if line.get("claim") == stuck.name] == ["warning"]
    (change,) = (line for line in lines if line.get("device") == "chip-1")
    assert change["health"] == "unknown"
    assert 'un"known' in change["reason"]


def statuses(node, claim):
    entries = node.api.get(f"{CLAIMS}/{claim.name}")["status"].get("devices", [])
    return {entry["driver"]: entry for entry in entries}


def conditions(node, claim):
    entry = statuses(node, claim).get(FAKE, {"conditions": []})
    return {one["type"]: (one["status"], one["reason"]) for one in entry["conditions"]}


@pytest.mark.concurrency
def test_a_claims_status_follows_its_devices_and_spares_other_drivers(node, proxy, kubelet):
    other = {"driver": "other.example.com", "pool": node.name, "device": "chip-0"}
    claim = node.claim("chip-0", other)
    theirs = {**other, "data": {"mine": True}}
    node.api.patch(f"{CLAIMS}/{claim.name}/status", {"status": {"devices": [theirs]}})
    kubelet.prepare(claim)
    healthy = {"Ready": ("True", "Prepared"), "Healthy": ("True", "Healthy")}
    wait_until_equal(lambda: conditions(node, claim), healthy)
    assert statuses(node, claim)[FAKE]["data"]["hardwareId"] == "chip-0"

    node.restart()
    node.tell_chip("chip-0", "unhealthy")
    wait_until_equal(lambda: conditions(node, claim)["Healthy"], ("False", "Unhealthy"))
    assert statuses(node, claim)["other.example.com"]["data"] == theirs["data"]
    assert sum(seen.method == "PATCH" for seen in proxy.seen) == 2


def test_a_status_write_that_fails_is_retried_and_holds_up_no_prepare(node, proxy, kubelet):
    proxy.rule = lambda seen: Answer(500, "busy") if seen.method == "PATCH" else None
    claim = node.claim("chip-0")
    kubelet.prepare(claim)
    node.agent.wait_for_log("cannot update claim status .*: the API server answered 500")
    kubelet.prepare(node.claim("chip-1"))
    proxy.rule = lambda _: None
    wait_for(lambda: conditions(node, claim))
