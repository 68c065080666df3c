"""Real broken libraries, beside a sound one that must keep serving."""

import os
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.build import BACKENDS, BUILD, SANITIZED, TEST_LIBRARIES
from harness.kubelet import Refused
from harness.node import FAKE, ODD
from harness.waiting import wait_for, wait_until_equal

DEATHS = {"crash": "died of SIGSEGV", "exit": "exited with status 3", "hang": "hung in"}


@pytest.fixture(autouse=True)
def sound_neighbour(node):
    node.config["timeouts"] = {"call_seconds": 60}
    node.install("fake", chips=1)
    yield
    if node.agents:
        node.wait_for_devices(1)
        assert node.kubelet().can_prepare(node.claim("chip-0"))
        assert node.agent.probe("/healthz")[0] == 200


@pytest.fixture
def short_deadlines(node, sound_neighbour):
    node.config["timeouts"] = {"call_seconds": 2, "prepare_seconds": 2}


def half_of(path):
    return path.read_bytes()[: path.stat().st_size // 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"#!/bin/sh\n" * 20, "not an ELF shared library"),
        (lambda: b"", "not an ELF shared library"),
        (lambda: half_of(TEST_LIBRARIES / "odd.so"), "cut short"),
        ((TEST_LIBRARIES / "without_entry.so").read_bytes, "does not export dra_backend_entry"),
        ((TEST_LIBRARIES / "unresolved.so").read_bytes, "undefined symbol: vendor_library_init"),
    ],
    ids=["script", "empty", "half copied", "no entry", "unresolved symbol"],
)
def test_a_file_that_is_no_backend_is_refused_by_name(node, content, cause):
    node.install("odd").write_bytes(content())
    node.start().wait_for_log(f"backends/odd.so is refused: .*{cause}")
    node.kubelet()
    node.agent.wait_until_ready()
    assert cause in node.agent.probe("/readyz")[1]


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ("newer-major", "built for ABI 2.2 .* upgrade Polydra"),
        ("stub-table", "lacks the required call edits"),
        ("null-table", "returned NULL"),
        ("bad-driver-name", r"driver name \"../Odd\\xff\" is not"),
        ("null-driver-name", 'driver name "" is not'),
        ("null-setting", 'its setting "" is not an identifier'),
        ("fake-driver-name", "taken by backend fake; set backends.odd.driver_name"),
        ("junk-on-socket", "not a message"),
        ("huge-answer", "over the limit of 16 MiB"),
        ("fail describe", "the vendor library is too old"),
        ("mute open", "open failed without giving a reason"),
        ("fail enumerate", r"the kernel module is not loaded\\x0a\\xff"),
    ],
)
def test_a_backend_that_breaks_the_contract_is_refused_with_the_cause(node, order, cause):
    node.install("odd")
    node.tell_odd(order)
    node.start().wait_for_log(f"odd.*{cause}")
    assert node.slices(ODD) == []


def test_a_file_that_others_can_write_is_not_even_loaded(node):
    library = node.install("odd")
    library.chmod(0o664)
    node.start().wait_for_log("odd.so is refused: others than its owner can write it")
    assert not (node.backend_dir / "odd.so.calls").exists()
    library.chmod(0o644)
    node.wait_for_devices(2, ODD)


@pytest.mark.parametrize("table", ["shorter-table", "longer-table"])
def test_tables_of_other_minor_versions_work(node, table):
    node.install("odd")
    node.tell_odd(table)
    node.start()
    assert node.kubelet(ODD).can_prepare(node.claim("chip-0", driver=ODD))
    calls = (node.backend_dir / "odd.so.calls").read_text().split()
    assert ("prepare" in calls) == (table == "longer-table")


@pytest.mark.parametrize("call", ["load", "describe", "open", "enumerate", "health", "adopt"])
@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_backend_that_dies_while_starting_is_restarted(node, short_deadlines, fault, call):
    node.install("odd")
    node.tell_odd(f"{fault} {call}")
    node.start().wait_for_log(f"odd.* its process {DEATHS[fault]}")
    wait_for(lambda: DEATHS[fault] in node.agent.probe("/readyz")[1], "readiness to name the death")
    node.tell_odd()
    node.wait_for_devices(2, ODD)
    claim = node.claim("chip-0", driver=ODD)
    wait_for(lambda: node.kubelet(ODD).can_prepare(claim))


@pytest.mark.concurrency
@pytest.mark.parametrize("call", ["edits", "prepare", "unprepare"])
@pytest.mark.parametrize("fault", DEATHS)
def test_a_backend_that_dies_at_work_leaks_nothing(node, short_deadlines, fault, call):
    node.install("odd")
    node.tell_odd(f"{fault} {call}")
    node.start()
    kubelet, claim = node.kubelet(ODD), node.claim("chip-0", driver=ODD)
    assert kubelet.can_prepare(claim) == (call == "unprepare")
    kubelet.unprepare(claim)
    node.agent.wait_for_log(f"{DEATHS[fault]}.* {call}")
    node.tell_odd()
    wait_until_equal(node.leftovers, [])
    wait_for(lambda: kubelet.can_prepare(claim))


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_backend_that_will_not_close_does_not_hold_up_the_agent(node, fault):
    node.install("odd")
    node.tell_odd(f"{fault} close")
    node.start()
    node.wait_for_devices(2, ODD)
    node.restart()
    assert "close" in (node.backend_dir / "odd.so.calls").read_text().split()


def test_restarts_back_off_and_the_cause_is_logged_once(node):
    node.install("odd")
    node.tell_odd("crash open")
    started = time.monotonic()
    node.start()
    calls = node.backend_dir / "odd.so.calls"
    wait_for(lambda: calls.exists() and calls.read_text().count("open") >= 6)
    assert time.monotonic() - started > 2
    assert node.agent.log.count("SIGSEGV") == 1


def test_a_frozen_host_is_killed_and_replaced(node, short_deadlines):
    node.install("odd")
    node.start()
    node.wait_for_devices(2, ODD)
    os.kill(node.agent.hosts()["odd"], signal.SIGSTOP)
    claim = node.claim("chip-0", driver=ODD)
    wait_for(lambda: node.kubelet(ODD).can_prepare(claim))


@pytest.mark.parametrize(
    ("order", "count", "warning"),
    [
        ("null-strings", 3, 'hardware id "" is not'),
        ("bad-utf8", 3, '"vendor" is not UTF-8'),
        ("duplicates", 3, "another has its hardware id"),
        ("too-many", 4096, "over the limit of 4096"),
        ("adopt-outside", 2, "is not adopted"),
    ],
)
def test_bad_devices_do_not_hide_good_ones(node, order, count, warning):
    node.install("odd")
    node.tell_odd(order)
    node.start().wait_for_log(warning)
    node.wait_for_devices(count, ODD)
    kubelet = node.kubelet(ODD)
    assert len(next(kubelet.health())) == count
    assert kubelet.can_prepare(node.claim("chip-0", driver=ODD))
    assert "\nforged" not in node.agent.log


def test_edits_that_would_void_a_spec_fail_the_claim_before_any_side_effect(node):
    node.install("odd")
    node.start()
    causes = {
        "relative-path": '"dev/odd" is not an absolute path',
        "null-node": '"" is not an absolute path',
        "bad-edit-text": "is not UTF-8",
        "wrong-index": "an index that is not in the claim",
    }
    claim = node.claim("chip-0", driver=ODD)
    for order, cause in causes.items():
        node.tell_odd(order)
        with pytest.raises(Refused, match=f"backend odd .*{cause}"):
            node.kubelet(ODD).prepare(claim)
    assert "prepare" not in (node.backend_dir / "odd.so.calls").read_text()
    node.tell_odd("no-edits")
    assert node.container(node.kubelet(ODD).prepare(claim)).nodes == {}


@pytest.mark.concurrency
def test_dropping_replacing_and_removing_a_library_take_effect_at_once(node):
    """Within 2 s, although the library that is replaced hangs and its deadline is far off."""
    timeout = 10 if SANITIZED else 2
    node.start()
    library = node.backend_dir / "odd.so"
    shutil.copy(TEST_LIBRARIES / "odd.so", library)
    wait_for(lambda: node.devices(ODD), timeout=timeout)
    claim = node.claim("chip-0", driver=ODD)
    devices = node.kubelet(ODD).prepare(claim)

    calls = node.backend_dir / "odd.so.calls"
    before = calls.read_text().count("enumerate")
    node.tell_odd("hang enumerate")
    wait_for(lambda: calls.read_text().count("enumerate") > before)
    os.kill(node.agent.hosts()["odd"], signal.SIGSTOP)
    node.tell_odd("second-version")
    node.install("odd")
    wait_for(lambda: node.attributes("chip-0", ODD).get("version"), timeout=timeout)
    wait_for(lambda: "ODD_VERSION" in node.container(devices).env)

    library.unlink()
    wait_for(lambda: not node.slices(ODD) and "odd" not in node.agent.hosts(), timeout=timeout)
    node.kubelet(ODD).unprepare(claim)


def test_a_removed_backend_without_claims_is_unregistered(node):
    library = node.install("odd")
    node.start()
    node.kubelet(ODD)
    library.unlink()
    registry = node.kubelet_dir / "plugins_registry"
    wait_until_equal(lambda: [path.name for path in registry.iterdir()], [f"{FAKE}-reg.sock"])


def test_the_same_library_serves_twice_under_two_driver_names(node):
    node.install("second", "fake", chips=2, driver_name="second.example.com")
    node.start()
    node.wait_for_devices(2, "second.example.com")


def test_hosts_stay_light_and_backends_export_one_symbol():
    def lines(*command):
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    linked = lines("ldd", BUILD / "libexec/polydra/polydra-backend-host")
    assert "libc.so" in linked
    assert not any(name in linked for name in ("grpc", "protobuf", "libpci"))
    for library in BACKENDS.glob("*.so"):
        assert lines("nm", "-D", "--defined-only", library).split()[2::3] == ["dra_backend_entry"]


@pytest.mark.parametrize(
    ("crashing", "pending"), [("telemetry", "prepare"), ("edits", "telemetry")]
)
def test_a_crash_is_charged_to_its_own_call(node, crashing, pending):
    node.config["metrics"] = {"interval_seconds": 1}
    calls = node.install("odd").with_suffix(".so.calls")
    orders = ("complete", "concurrent", f"hang {pending}")
    node.tell_odd(*orders)
    agent = node.start()
    kubelet, claim = node.kubelet(ODD), node.claim("chip-0", driver=ODD)
    with ThreadPoolExecutor() as pool:
        if pending == "prepare":
            pool.submit(kubelet.can_prepare, claim)
        wait_for(lambda: re.search(f"^{pending}", calls.read_text(), re.MULTILINE))
        node.tell_odd(*orders, f"crash {crashing}")
        if pending == "telemetry":
            assert not kubelet.can_prepare(claim)
        agent.wait_for_log(f"backend odd is down: its process died of SIGSEGV in {crashing}\n")
        node.tell_odd("complete", "concurrent")
    if crashing == "telemetry":
        agent.wait_for_log("no readings for .* died of SIGSEGV in telemetry")
    else:
        wait_for(lambda: agent.metric("polydra_device_power_watts", backend="odd"))
