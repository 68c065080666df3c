"""The reset of Tenstorrent chips, seen from where the kernel driver stands."""

import errno
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.fabric_agent import FabricAgent, t3k
from harness.kubelet import Refused
from harness.node import opaque
from harness.node_requests import answer_to, ask
from harness.tt_driver import SEQUENCE, STEPS, TtDriver
from harness.tt_host import TtHost
from harness.waiting import wait_for

TT = "tenstorrent.com"


@pytest.fixture
def serve(node):
    drivers = []

    def start(board="p150a", count=1, machine="x86_64", **settings):
        host = TtHost(node.host_root, board, count) if isinstance(board, str) else board
        drivers.append(TtDriver(host, node.root / "driver.sock"))
        node.install("tt", **{"reset": "always", "health_interval_ms": 100, **settings})
        drivers[0].environment["TT_MACHINE"] = machine
        node.start(**drivers[0].environment)
        wait_for(lambda: node.devices(TT))
        return drivers[0]

    yield start
    for driver in drivers:
        driver.close()


def prepare(node, *devices, **parameters):
    config = [opaque(parameters, TT)] if parameters else []
    return node.kubelet(TT).prepare(node.claim(*devices, driver=TT, config=config))


def reset(node, driver, device):
    return node.command("devices", "reset", device, **driver.environment)


def test_each_tenant_gets_one_reset_and_nothing_else_opens_a_chip(node, serve):
    driver = serve(count=2)
    kubelet, claim = node.kubelet(TT), node.claim("tt-1", driver=TT)
    kubelet.prepare(claim)
    kubelet.prepare(claim)
    prepare(node, {"device": "tt-1", "adminAccess": True}, reset=True)
    kubelet.unprepare(claim)
    assert driver.calls == [(1, call) for call in SEQUENCE]
    descriptors = f"/proc/{node.agent.hosts()['tt']}/fd"
    targets = [os.path.realpath(f"{descriptors}/{one}") for one in os.listdir(descriptors)]
    assert not [target for target in targets if "/dev/tenstorrent" in target]
    prepare(node, "tt-1", reset=False)
    assert driver.calls_on(1) == SEQUENCE * 2


def test_by_default_nothing_is_reset_and_a_claim_cannot_change_that(node, serve):
    driver = serve(count=2, reset="never")
    prepare(node, "tt-0")
    with pytest.raises(Refused, match="asks for a reset of tt-1.*reset setting is never"):
        prepare(node, "tt-1", reset=True)
    assert driver.calls == []


def test_on_request_only_the_claims_that_ask_are_reset_and_wormhole_is_left_in_peace(node, serve):
    driver = serve("n150", 2, reset="on-request")
    prepare(node, "tt-0")
    prepare(node, "tt-1", reset=True)
    assert driver.calls == [(1, call) for call in SEQUENCE]
    assert driver.times["open"] - driver.times["reset"] >= 0.5


@pytest.mark.concurrency
def test_a_chip_that_leaves_the_bus_is_found_again_under_its_new_number(node, serve):
    driver = serve(count=2)
    host = driver.host
    driver.during["reset"] = lambda position: host.lose(0) if position == 0 else None
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(prepare, node, "tt-0")
        wait_for(lambda: "reset" in driver.calls_on(0))
        prepare(node, "tt-1")
        assert (driver.calls_on(0), node.taints(TT)) == (SEQUENCE[:4], {})
        host.renumber({0: 5})
        assert list(node.container(slow.result()).nodes) == ["/dev/tenstorrent/5"]
    assert driver.calls_on(0) == SEQUENCE


def test_a_board_is_taken_whole_before_any_chip_is_reset(node, serve):
    driver = serve("p300a")
    driver.during["open alone"] = lambda position: errno.EAGAIN if position == 1 else 0
    with pytest.raises(Refused, match=r"tt-1 \(0000:c2:00.0\): another process has it open"):
        prepare(node, "tt-board-0")
    assert driver.calls == [(0, "open alone"), (0, "identify"), (1, "open alone")]
    driver.during.clear()
    driver.calls.clear()
    prepare(node, "tt-board-0")
    steps = [(chip, call) for chip, call in driver.calls if call in STEPS.values()]
    assert steps == [(chip, call) for call in STEPS.values() for chip in (0, 1)]


def test_a_chip_that_someone_may_hold_is_never_reset(node, serve):
    driver = serve(count=5)
    host = driver.host
    host.set_holders(0, 4242)
    host.set_holders(1, 0)
    host.path("proc/driver/tenstorrent/2/pids").unlink()
    driver.during["open alone"] = lambda chip: host.set_holders(3, 1, 2) if chip == 3 else None
    driver.identify_as = host.chips[3].bus
    for number, words in enumerate(
        [
            "process 4242 has it open",
            "another PID namespace has it open",
            "nothing shows who uses it",
            "has just opened it",
            f"leads to the chip at {host.address(3)}",
        ]
    ):
        with pytest.raises(Refused, match=f"cannot reset tt-{number} .*{words}"):
            prepare(node, f"tt-{number}")
    assert driver.calls == [(chip, call) for chip in (3, 4) for call in SEQUENCE[:2]]


@pytest.mark.parametrize("allowed", [False, True])
def test_a_busy_chip_on_the_same_board_stops_a_reset_unless_allowed(node, serve, allowed):
    driver = serve("p300a", 2, reset_beside_busy_chips=allowed)
    driver.host.set_holders(1, 4242)
    prepare(node, "tt-2")
    assert node.kubelet(TT).can_prepare(node.claim("tt-0", driver=TT)) == allowed
    assert driver.calls_on(0) == (SEQUENCE if allowed else [])


def test_a_neighbour_that_gets_busy_at_the_last_moment_stops_a_reset(node, serve):
    driver = serve("p300a")
    driver.during["open alone"] = lambda _: driver.host.set_holders(1, 4242)
    with pytest.raises(Refused, match="wired to tt-1, which is in use"):
        prepare(node, "tt-0")
    assert driver.calls_on(0) == SEQUENCE[:2]


def test_a_neighbour_that_the_backend_itself_has_open_stops_no_reset(node, serve):
    driver = serve("p300a")
    driver.host.set_holders(1, node.agent.hosts()["tt"])
    prepare(node, "tt-0")
    assert driver.calls_on(0) == SEQUENCE


def test_a_busy_chip_at_the_end_of_a_cable_stops_a_reset(node, serve):
    host = TtHost(node.host_root, "n300", 4)
    fabric = FabricAgent(t3k(host))
    try:
        driver = serve(host, fabric_address=fabric.address)
        wait_for(lambda: "fabricGroup" in node.attributes("tt-0", TT))
        host.set_holders(1, 4242)
        with pytest.raises(Refused, match="wired to tt-1, which is in use"):
            prepare(node, "tt-0")
        assert driver.calls == []
    finally:
        fabric.stop()


def test_a_galaxy_is_left_to_its_bmc(node, serve):
    driver = serve("galaxy-blackhole")
    with pytest.raises(Refused, match="reset through its BMC"):
        prepare(node, "tt-0")
    driver.host.hang(9)
    node.agent.wait_for_log("tt-9 .*all ones.*'tt-smi -glx_reset'")
    assert "'tt-smi -glx_reset'" in reset(node, driver, "tt-tray-2").stderr
    assert driver.calls == []


def test_nothing_is_reset_on_arm(node, serve):
    driver = serve(count=2, machine="aarch64", reset="on-request")
    prepare(node, "tt-0")
    with pytest.raises(Refused, match="cannot reset tt-1 .*no reset on ARM"):
        prepare(node, "tt-1", reset=True)
    assert "no reset on ARM; drain the node, and reboot it" in reset(node, driver, "tt-1").stderr
    assert driver.calls == []


def test_a_link_is_reset_only_if_it_is_the_chips_own_and_only_a_refusal_stops_the_rest(node, serve):
    driver = serve(count=3)
    driver.host.path(driver.host.pci_dir(0)).with_name("0000:c1:01.0").mkdir()
    prepare(node, "tt-0")
    assert driver.calls_on(0) == [call for call in SEQUENCE if call != "link"]
    driver.failing = {"link"}
    prepare(node, "tt-1")
    assert driver.calls_on(1) == SEQUENCE
    driver.during["link"] = lambda _: errno.EBUSY
    with pytest.raises(Refused, match="cannot reset tt-2 .*busy"):
        prepare(node, "tt-2")
    assert driver.calls_on(2) == SEQUENCE[:3]


def test_each_failure_of_the_driver_fails_the_claim_and_a_begun_reset_is_finished(node, serve):
    driver = serve(count=3)
    for number, (step, words) in enumerate([("reset", "the reset"), ("finish", "it again")]):
        driver.failing = {step}
        with pytest.raises(Refused, match=f"the driver could not start {words}"):
            prepare(node, f"tt-{number}")
        assert driver.calls_on(number) == SEQUENCE
    driver.during["reset"] = lambda _: errno.EBUSY
    with pytest.raises(Refused, match="cannot reset tt-2 .*busy"):
        prepare(node, "tt-2")
    assert driver.calls_on(2) == SEQUENCE[:4]


def test_a_chip_that_does_not_come_back_fails_the_claim_and_is_tainted(node, serve):
    driver = serve()
    driver.stay_in_reset()
    with pytest.raises(Refused, match="did not come back within 5 s"):
        prepare(node, "tt-0")
    node.wait_for_taints({"tt-0": "unhealthy:NoSchedule"}, TT)
    assert driver.calls_on(0) == SEQUENCE[:4]


def test_a_reset_that_a_crash_cut_short_is_finished_on_release(node, serve):
    driver = serve()
    driver.stay_in_reset()
    kubelet, claim = node.kubelet(TT), node.claim("tt-0", driver=TT)
    with ThreadPoolExecutor() as pool:
        prepared = pool.submit(kubelet.can_prepare, claim)
        wait_for(lambda: "reset" in driver.calls_on(0))
        os.kill(node.agent.hosts()["tt"], signal.SIGKILL)
        assert not prepared.result()
    driver.host.set_reset_marker(0, False)
    wait_for(lambda: "finish" in driver.calls_on(0), "the release to finish the reset")
    assert driver.calls_on(0) == SEQUENCE
    node.wait_for_taints({}, TT)


@pytest.mark.concurrency
def test_an_operator_revives_a_chip_whatever_claims_may_ask_and_beside_a_tenant(node, serve):
    driver = serve(count=3, reset="never")
    prepare(node, "tt-0")
    driver.host.set_holders(0, 4242)
    driver.host.hang(1)
    driver.host.hold_in_reset(2)
    node.wait_for_taints(dict.fromkeys(["tt-1", "tt-2"], "unhealthy:NoSchedule"), TT)
    node.agent.wait_for_log(f"'polydra devices reset tt-1'.*kubectl polydra reset {node.name} tt-1")
    assert reset(node, driver, "tt-1").stdout == f"reset tt-1 of {TT}\n"
    node.wait_for_taints({"tt-2": "unhealthy:NoSchedule"}, TT)
    assert answer_to(node, ask(node, "reset", "tt-2"))["outcome"] == "done"
    node.wait_for_taints({}, TT)
    assert driver.calls == [(chip, call) for chip in (1, 2) for call in SEQUENCE]
    prepare(node, "tt-1", "tt-2")


def test_an_operators_reset_spares_what_is_in_use_and_names_the_access_that_it_lacks(node, serve):
    driver = serve("p300a", reset="never")
    kubelet, claim = node.kubelet(TT), node.claim("tt-1", driver=TT)
    kubelet.prepare(claim)
    assert "wired to tt-1, which a claim holds" in reset(node, driver, "tt-0").stderr
    assert "holds tt-1, which overlaps it" in reset(node, driver, "tt-board-0").stderr
    kubelet.unprepare(claim)
    driver.host.set_holders(1, 4242)
    assert "wired to tt-1, which is in use" in reset(node, driver, "tt-0").stderr
    driver.host.set_holders(1)
    driver.during["open alone"] = lambda _: errno.EAGAIN
    assert "another process has it open" in reset(node, driver, "tt-0").stderr

    # The default chart's container may open no chip, and has no /proc/driver.
    driver.during["open alone"] = lambda _: errno.EPERM
    assert "backends.tt.reset=on-request grants that" in reset(node, driver, "tt-0").stderr
    shutil.rmtree(driver.host.path("proc/driver"))
    answer = answer_to(node, ask(node, "reset", "tt-0"))
    assert answer["outcome"] == "failed"
    assert "backends.tt.reset=on-request grants that" in answer["message"]
    assert driver.calls == [(0, "open alone")] * 2


def test_an_operator_is_told_if_a_chip_of_a_board_stays_dead(node, serve):
    driver = serve("p300a", reset="never")
    driver.during["finish"] = lambda position: driver.host.hang(1) if position == 1 else None
    result = reset(node, driver, "tt-board-0")
    assert result.returncode == 1
    assert "tt-1 (0000:c2:00.0) was reset, but still the chip reads all ones" in result.stderr
    assert driver.calls_on(0) == driver.calls_on(1) == SEQUENCE
