"""`polydra devices`, `claims` and `probe`, with a running agent and without one."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from harness.build import BUILD, POLYDRA, SOURCE
from harness.commands import listed, on_terminal, polydra, table_rows, tree
from harness.furiosa_host import FuriosaHost
from harness.kubelet import Refused
from harness.node import FAKE
from harness.program import clean_environment
from harness.tpu_node import TpuNode
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

NOBODY = 65534


def devices(node):
    return {one["name"]: one for one in listed(node.command("devices", "-o", "json"))}


def claims(node):
    return listed(node.command("claims", "-o", "json"))


def rows(text):
    """Parses a table by the columns of its headings, so a misaligned table gives wrong cells."""
    head, *lines = table_rows(text)
    starts = [found.start() for found in re.finditer(r"\S+", head)]
    spans = list(zip(starts, [*starts[1:], None], strict=True))
    return [{head[a:b].strip(): line[a:b].strip() for a, b in spans} for line in lines]


def without_readings(found):
    return [{**one, "readings": 0, "temperature_celsius": 0, "power_watts": 0} for one in found]


def claim_of_pod(node, pod, *names):
    claim = node.claim(*names)
    reserved = [{"resource": "pods", "name": pod, "uid": claim.uid}]
    path = f"/apis/resource.k8s.io/v1/namespaces/default/resourceclaims/{claim.name}/status"
    node.api.patch(path, {"status": {"reservedFor": reserved}})
    return claim


def test_the_agent_and_a_direct_scan_give_the_same_answer(node):
    node.install("fake", chips=4, partitions=2, exclude=["chip-3"])
    node.start()
    node.wait_for_devices(9)
    claim = claim_of_pod(node, "trainer", "chip-0")
    node.kubelet().prepare(claim)
    node.tell_chip("chip-1", "degraded")
    node.tell_chip("chip-2", "gone")
    wait_until_equal(lambda: len(node.taints()), 6)
    from_agent = devices(node), claims(node)
    node.agent.stop()
    config = node.write_config()
    before = tree([node.root])
    alone = [polydra(what, "-o", "json", "--config", config) for what in ("devices", "claims")]
    assert tree([node.root]) == before
    assert without_readings(listed(alone[0])) == without_readings(from_agent[0].values())
    assert listed(alone[1]) == from_agent[1]
    assert "no agent is running" in alone[1].stderr

    table = {row["NAME"]: row for row in rows(node.command("devices", "--all").stdout)}
    assert (table["chip-0"]["HEALTH"], table["chip-0"]["HOLDER"]) == ("healthy", "default/trainer")
    assert table["chip-1"]["REASON"].endswith("chip-1 says degraded")
    assert table["chip-1-part-0"]["HEALTH"] == "degraded"
    assert table["chip-2"]["REASON"] == "the device has vanished"
    assert table["chip-3"]["REASON"] == "excluded"
    assert rows(node.command("claims").stdout) == [
        {
            "NAMESPACE": "default",
            "NAME": claim.name,
            "BACKEND": "fake",
            "STATE": "prepared",
            "DEVICES": "chip-0",
            "PODS": "trainer",
            "UID": claim.uid,
            "PROBLEM": "-",
        }
    ]


def test_claims_says_why_a_pod_is_stuck_until_it_no_longer_is(node, kubelet):
    node.tell_chip("chip-1", "fail-prepare")
    claim = claim_of_pod(node, "stuck", "chip-1")
    with pytest.raises(Refused):
        kubelet.prepare(claim)
    [row] = rows(node.command("claims").stdout)
    assert (row["STATE"], row["PODS"], row["DEVICES"]) == ("failing", "stuck", "chip-1")
    assert "chip-1 says fail-prepare" in row["PROBLEM"]
    node.tell_chip("chip-1", None)
    wait_for(lambda: kubelet.can_prepare(claim))
    assert [(one["state"], one["problem"]) for one in claims(node)] == [("prepared", "")]


def test_each_vendors_chips_are_listed_and_nothing_is_created(node):
    tpu = TpuNode(node)
    tpu.plug("v6e", 4)
    tpu.label({"cloud.google.com/gke-tpu-topology": "4x4"})
    TtHost(node.host_root).set_temperature(0, 71.6)
    FuriosaHost(node.host_root)
    for backend in ("tpu", "tt", "furiosa"):
        node.install(backend)
    config = node.write_config()
    before = tree([node.root])
    found = {
        one["name"]: one for one in listed(polydra("devices", "-o", "json", "--config", config))
    }
    table = {row["NAME"]: row for row in rows(polydra("devices", "--config", config).stdout)}
    assert tree([node.root]) == before
    assert {one["health"] for one in found.values()} == {"healthy"}
    assert (found["3"]["attributes"]["topology"], found["3"]["numa_node"]) == ("4x4", 1)
    assert (found["tt-0"]["temperature_celsius"], table["tt-0"]["TEMP"]) == (71.6, "72C")
    assert table["npu0"]["POWER"] == f"{found['npu0']['power_watts']:.0f}W"
    assert (table["0"]["TEMP"], found["0"]["temperature_celsius"]) == ("-", None)


def test_names_stay_bound_and_a_dead_backends_devices_are_unknown(node):
    host = TtHost(node.host_root, count=2)
    library = node.install("tt")
    node.start()
    node.wait_for_devices(2, "tenstorrent.com")
    node.agent.stop()
    host.renumber({0: 1, 1: 0})
    assert devices(node)["tt-0"]["pci_address"] == host.address(0)
    library.unlink()
    library.write_text("no library")
    library.chmod(0o644)
    assert [one["health"] for one in devices(node).values()] == ["unknown"] * 2
    assert "backend tt is down: it is not an ELF" in node.command("devices").stderr


def test_damaged_state_is_named_and_left_as_it_is(node, kubelet):
    for chip in ("chip-0", "chip-1"):
        kubelet.prepare(node.claim(chip))
    node.agent.stop()
    for path in (node.records()[0], node.state_dir / "drivers" / FAKE / "devices"):
        path.write_text("junk\n")
    before = tree([node.state_dir])
    assert (len(devices(node)), len(claims(node))) == (4, 1)
    assert f"{node.records()[0]} is damaged" in node.command("claims").stderr
    assert tree([node.state_dir]) == before


@pytest.mark.skipif(os.getuid() != 0, reason="needs root to become another user")
def test_another_user_gets_the_agents_answer_or_is_told_what_is_hidden(node):
    for part in ("bin/polydra", "libexec/polydra/polydra-backend-host", "lib/dra-backends/fake.so"):
        (node.root / part).parent.mkdir(parents=True)
        shutil.copy(BUILD / part, node.root / part)
    node.root.chmod(0o755)
    node.backend_dir = node.root / "lib/dra-backends"
    node.config["backends"]["fake"] = {"chips": 2, "control_dir": str(node.control_dir)}
    node.start()
    node.wait_for_devices(2)
    node.kubelet().prepare(node.claim("chip-0"))

    def as_nobody(command):
        words = [node.root / "bin/polydra", command, "-o", "json", "--config", node.write_config()]
        how = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": clean_environment({})}
        return subprocess.run(words, capture_output=True, text=True, check=False, **how)

    assert len(listed(as_nobody("claims"))) == 1
    node.agent.stop()
    assert len(listed(as_nobody("devices"))) == 2
    assert "certain only for root" in as_nobody("devices").stderr
    refused = as_nobody("claims")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "Permission denied; run as root" in refused.stderr


def test_colour_is_for_terminals_and_a_backends_escapes_never_get_there(node):
    node.install("odd")
    node.tell_odd("complete", "escapes")
    words = "devices", "--config", node.write_config()
    coloured = on_terminal(*words)
    assert "\x1b[33mdegraded\x1b[0m" in coloured
    plain = re.sub("\x1b\\[\\d+m", "", coloured)
    assert plain == on_terminal(*words, NO_COLOR="1") == on_terminal(*words, TERM="dumb")
    assert r"\x1b]0;title\x07\xc2\x9b2J" in plain
    node.tell_odd("complete", "escapes", "prints")
    for text in (plain, on_terminal(*words, "-o", "json"), polydra(*words).stdout):
        assert re.fullmatch(r"[ -~\r\n]+", text)
    first = rows(polydra(*words).stdout)[0]
    assert (first["TEMP"], first["POWER"]) == ("63C", "120W")


@contextmanager
def watching(node, *flags):
    command = [POLYDRA, "devices", "--watch", *flags, "--config", node.write_config()]
    with subprocess.Popen(
        command, env=clean_environment({}), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_watch_prints_each_change_follows_an_agent_and_ends_with_its_reader(node):
    node.install("fake", chips=1)
    with watching(node, "-o", "json") as process:

        def following():
            return json.loads(process.stdout.readline())

        assert [one["health"] for one in following()] == ["healthy"]
        node.tell_chip("chip-0", "unhealthy")
        wait_for(lambda: following()[0]["health"] == "unhealthy")
        # Only the agent is told of the second chip.
        node.start("--fake-chips=2")
        wait_for(lambda: len(following()) == 2)
        process.stdout.close()
        assert process.wait(timeout=30) == 0


def test_nothing_to_list_is_no_failure_but_a_wrong_flag_is(node):
    node.install("fake")
    assert (devices(node), claims(node)) == ({}, [])
    empty = node.command("devices")
    assert (empty.returncode, empty.stdout) == (0, "")
    assert "no backend finds a device" in empty.stderr
    assert len(listed(node.command("devices", "--fake-chips", "3", "-o", "json"))) == 3
    assert node.command("devices", "--wach").returncode == 1
    assert node.command("devices", "-o", "yaml").returncode == 2
    assert node.command("devices", "forget", "chip-0", "chip-1").returncode == 2
    assert "the nearest is devices" in node.command("devcies").stderr


def test_probe_reaches_the_agent_of_its_own_dir(node):
    node.install("fake", chips=1)
    own, other = (f"--probe-dir={node.root / name}" for name in ("own", "other"))
    node.watches_plugins = False
    node.start(own)
    assert node.command("probe", own).returncode == 0
    assert "no agent answers" in node.command("probe", other).stderr
    wait_for(lambda: "not registered" in node.command("probe", "--ready", own).stderr)
    assert node.command("probe", "--ready", own).returncode == 1
    node.kubelet()
    wait_for(lambda: node.command("probe", "--ready", own).returncode == 0)


def test_a_frozen_agent_is_named_and_the_machine_is_scanned_instead(node, kubelet):
    node.agent.process.send_signal(signal.SIGSTOP)
    try:
        result = node.command("devices", "-o", "json")
    finally:
        node.agent.process.send_signal(signal.SIGCONT)
    assert len(listed(result)) == 4
    assert "does not answer" in result.stderr


def test_every_command_has_examples_and_a_place_in_the_manual():
    def commands(words):
        text = polydra(*words, "--help").stdout
        if " SUBCOMMAND\n" not in text:
            yield " ".join(words), text
        listing = re.search(r"^Subcommands:\n((?:  .*\n)+)", text, re.MULTILINE)
        for line in listing[1].splitlines() if listing else ():
            yield from commands([*words, line.split()[0]])

    found = dict(commands([]))
    assert len(found) == 16
    manual = (SOURCE / "docs/cli.md").read_text()
    for name, text in found.items():
        assert re.search(f"Examples:\n.*polydra {name}", text)
        assert f"`polydra {name}" in manual
