"""Cordons on the node, and the requests by which the cluster asks an agent for maintenance."""

import json

import pytest
from harness.commands import Findings, listed
from harness.device_manager import DeviceManager
from harness.node import FAKE
from harness.node_requests import answer_to, ask
from harness.proxy import Answer
from harness.waiting import wait_for, wait_until_equal

COVERED = ["chip-0", "chip-0-part-0", "chip-0-part-1"]


def states(node):
    return {
        state["name"]: state
        for one in node.slices()
        for state in json.loads(one["metadata"]["annotations"]["polydra.dev/devices"])
    }


@pytest.fixture
def cards(node):
    node.install("fake", chips=2, partitions=2)
    node.start().wait_until_ready()
    return node


@pytest.mark.concurrency
def test_a_cordon_covers_partitions_outlasts_a_reboot_and_says_who_and_why(cards):
    claim = cards.claim("chip-0-part-1")
    cards.kubelet().prepare(claim)
    result = cards.command("devices", "cordon", "chip-0", "--reason", "RMA 4711", SUDO_USER="ana")
    assert "chip-0 is cordoned by ana on the node at " in result.stdout
    cards.wait_for_taints(dict.fromkeys(COVERED, "cordoned:NoSchedule"))
    wait_for(lambda: [one for one in cards.events() if one["reason"] == "DeviceCordoned"])
    versions = [one["metadata"]["resourceVersion"] for one in cards.slices()]

    cards.agent.kill()
    cards.reboot()
    assert listed(cards.command("devices", "--cordoned", "-o", "json"))[0]["cordon"]["reason"]
    cards.start().wait_until_ready()
    assert [one["metadata"]["resourceVersion"] for one in cards.slices()] == versions
    assert states(cards)["chip-0-part-0"]["cordon"]["reason"] == "RMA 4711"
    assert "RMA 4711" in cards.command("devices").stdout
    assert "RMA 4711" in cards.agent.probe("/")[1]
    assert "RMA 4711" in Findings(cards.command("doctor", "-o", "json")).text("devices")
    assert cards.agent.metric("polydra_device_cordon_info", via="chip-0") == [1, 1]

    refused = cards.command("devices", "uncordon", "chip-0-part-0")
    assert (refused.returncode, "uncordon chip-0 instead" in refused.stderr) == (1, True)
    assert cards.command("devices", "uncordon", "chip-0").returncode == 0
    cards.wait_for_taints({})


@pytest.mark.alpha_gates_off
def test_without_taints_a_cordoned_device_is_withheld_and_the_slice_says_why(cards):
    cards.tell_chip("chip-1", "unhealthy")
    assert answer_to(cards, ask(cards, "cordon", "chip-0"))["outcome"] == "done"
    cards.wait_for_devices(0)
    found = states(cards)
    assert [found[name]["withheld"] for name in ("chip-0", "chip-1")] == ["no-taints"] * 2
    assert found["chip-0"]["unlisted"]["attributes"]["index"] == {"int": 0}
    assert found["chip-0-part-0"]["withheld"] == "no-counters"
    assert (found["chip-1"]["health"], "since" in found["chip-1"]) == ("unhealthy", True)
    answer_to(cards, ask(cards, "uncordon", "chip-0"))
    assert list(cards.wait_for_devices(1)) == ["chip-0"]


@pytest.mark.alpha_gates_off
def test_a_cordon_is_the_first_thing_that_needs_a_taint_on_a_healthy_node(node, kubelet):
    node.command("devices", "cordon", "chip-1")
    assert "chip-1" not in node.wait_for_devices(3)


def test_a_device_plugin_reports_a_cordoned_device_as_unhealthy(node, request):
    node.config["mode"] = "device-plugin"
    manager = DeviceManager(node.kubelet_dir)
    manager.start()
    request.addfinalizer(manager.stop)
    node.install("fake", chips=2)
    node.start()
    plugin = manager.next_plugin()
    plugin.allocate("chip-1", pod="finished")
    answer = answer_to(node, ask(node, "cordon", "chip-1"))
    assert answer["podUIDs"] == ["finished"]
    # This test's kubelet does not list pods, and a drain must not take that for an empty device.
    assert (answer["outcome"], answer["knowsHolders"]) == ("done", False)
    assert plugin.health() == {"chip-0": "Healthy", "chip-1": "Unhealthy"}


def test_a_cordoned_device_leaves_the_standalone_spec(lone_node):
    lone_node.config["mode"] = "standalone"
    lone_node.install("fake", chips=3)
    lone_node.start().wait_until_ready()
    lone_node.command("devices", "cordon", "chip-1")
    wait_until_equal(lambda: lone_node.cdi_names("polydra.dev/fake"), ["chip-0", "chip-2", "all"])


def test_without_claims_a_reset_refuses_a_device_that_a_process_has_open(lone_node):
    lone_node.config["mode"] = "standalone"
    device = lone_node.host_root / "dev/modal"
    device.parent.mkdir(exist_ok=True)
    device.touch()
    lone_node.install("modal")
    lone_node.start().wait_until_ready()
    with device.open():
        assert "has /dev/modal open" in lone_node.command("devices", "reset", "card").stderr
    assert lone_node.command("devices", "reset", "card").returncode == 0


@pytest.mark.concurrency
def test_the_agent_does_each_request_once_and_answers_it(cards):
    kubelet, claim = cards.kubelet(), cards.claim("chip-0-part-0")
    kubelet.prepare(claim)
    cards.tell_chip("chip-0", "unhealthy")
    assert answer_to(cards, ask(cards, "cordon", "chip-0", reason="RMA"))["covers"] == COVERED
    for request, outcome, words in (
        (("reset", "chip-0"), "in-use", "chip-0-part-0, which overlaps it"),
        (("cordon", "chip-7"), "no-such-device", "the nearest is chip-0"),
        (("reset", "chip-1", 3600), "failed", "old by this node's clock"),
    ):
        answer = answer_to(cards, ask(cards, *request))
        assert (answer["outcome"], words in answer["message"]) == (outcome, True)
    kubelet.unprepare(claim)
    for action in ("reset", "uncordon"):
        answer = answer_to(cards, ask(cards, action, "chip-0", automatic=True))
        assert answer["outcome"] == "not-ours"
    assert answer_to(cards, ask(cards, "reset", "chip-0"))["outcome"] == "done"
    cards.wait_for_taints(dict.fromkeys(COVERED, "cordoned:NoSchedule"))

    # The requests are still on the Node, and neither the reset nor the cordon may happen again.
    request = ask(cards, "cordon", "chip-0")
    answer = answer_to(cards, request)
    cards.api.delete(f"/api/v1/namespaces/default/events/polydra-maintenance.{request}")
    cards.command("devices", "uncordon", "chip-0")
    cards.tell_chip("chip-0", "unhealthy")
    cards.restart()
    assert answer_to(cards, request) == answer
    answer_to(cards, ask(cards, "uncordon", "chip-1"))
    assert "chip-0 is reset" not in cards.agent.log
    cards.wait_for_taints(dict.fromkeys(COVERED, "unhealthy:NoSchedule"))


def test_a_role_that_may_not_watch_nodes_gets_its_requests_by_polling(node, proxy):
    proxy.rule = lambda seen: Answer(403, "{}") if seen.path.startswith("/api/v1/nodes?") else None
    broken = {"metadata": {"annotations": {"cordon.polydra.dev/chip-0": "yes"}}}
    node.api.patch(f"/api/v1/nodes/{node.name}", broken)
    request = ask(node, "cordon", "chip-1")
    node.install("fake", chips=2)
    node.start()
    assert answer_to(node, request)["outcome"] == "done"
    node.agent.wait_for_log("annotation cordon.polydra.dev/chip-0 is ignored")


def test_an_excluded_chip_that_dies_under_a_pod_stays_in_sight(node):
    node.config["on_unhealthy"] = "evict"
    node.install("fake", chips=2)
    node.start()
    claim = node.claim("chip-1")
    node.kubelet().prepare(claim)
    node.config["backends"]["fake"]["exclude"] = ["chip-1"]
    node.restart()
    node.wait_for_devices(1)
    node.tell_chip("chip-1", "unhealthy")
    wait_for(lambda: "chip-1" in node.devices())
    taint = node.devices()["chip-1"]["taints"][0]
    assert (taint["key"], taint["effect"]) == (f"{FAKE}/unhealthy", "NoExecute")
    for name, value in (("healthy", 0), ("allocated", 1), ("exclusion_info", 1)):
        assert node.agent.metric(f"polydra_device_{name}", device="chip-1") == [value]
    assert "chip-1 of fake is excluded and unhealthy" in node.command("doctor").stdout
    node.kubelet().unprepare(claim)
    node.wait_for_devices(1)
    assert states(node)["chip-1"]["withheld"] == "excluded"


def test_one_dead_card_is_one_event_and_its_table_fits_a_terminal(node):
    node.install("fake", chips=2, partitions=8)
    node.start()
    for part in range(8):
        node.kubelet().prepare(node.claim(f"chip-0-part-{part}"))
    node.tell_chip("chip-0", "unhealthy")
    wait_for(node.taints)
    node.command("devices", "cordon", "chip-0", "--reason", "it has failed again and again, " * 6)
    wait_for(lambda: [one for one in node.events() if one["reason"] == "DeviceCordoned"])
    assert [one["reason"] for one in node.events()].count("DeviceUnhealthy") == 1

    result = node.command("devices")
    assert max(map(len, result.stdout.splitlines())) <= 120
    rows = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("fake")]
    assert rows == ["chip-0", *(f"chip-0-part-{part}" for part in range(8)), "chip-1"]
    assert "--all lists those 8 too" in result.stderr
    for flags, count in ((["--all"], 18), (["--unhealthy"], 9), (["--name", "chip-1"], 1)):
        assert node.command("devices", *flags).stdout.count("\nfake ") == count
    assert node.agent.metric("polydra_chip_held_ratio", device="chip-0") == [1]
    assert node.command("devices", "chip-0").returncode == 2
    assert "the nearest is devices reset" in node.command("reset").stderr


def test_doctor_names_a_taint_rule_and_what_it_misses(cards, request):
    selector = {"driver": FAKE, "pool": cards.name, "device": "chip-1"}
    taint = {"key": "example.com/broken", "effect": "NoSchedule"}
    groups = cards.api.get("/apis/resource.k8s.io")["versions"]
    path = next(
        f"/apis/{one['groupVersion']}/devicetaintrules"
        for one in groups
        if "devicetaintrules" in json.dumps(cards.api.get(f"/apis/{one['groupVersion']}"))
    )
    rule = {"metadata": {"name": cards.name}, "spec": {"deviceSelector": selector, "taint": taint}}
    cards.api.create(path, rule)
    request.addfinalizer(lambda: cards.api.delete(f"{path}/{cards.name}"))
    text = Findings(cards.command("doctor", "-o", "json")).text("taint-rules")
    assert "puts example.com/broken:NoSchedule on chip-1, but not on the partitions" in text
