"""The reset of Tenstorrent chips, seen from where the kernel driver stands."""

import errno
import os
import signal
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.build import BUILD
from harness.fabric_agent import FabricAgent, t3k
from harness.kubelet import Refused
from harness.node import opaque
from harness.tt_host import TtHost
from harness.waiting import wait_for

TT = "tenstorrent.com"
CALL = struct.Struct("Iii24s256s")  # As in tests/support/libraries/tt_driver_shim.c.
OPEN, DEVICE_INFO, RESET = 0, 0xFA00, 0xFA06
STEPS = {1: "link", 4: "reset", 6: "finish"}
SEQUENCE = ["open alone", "identify", "link", "reset", "open", "identify", "finish"]


class Driver:
    """Answers the shim as tt-kmd would. Unless told otherwise, a chip is back at once."""

    def __init__(self, host, path):
        self.host, self.path = host, path
        self.calls, self.times = [], {}
        self.during = {}  # By call, a function of the chip's position; it may return an errno.
        self.failing = set()  # Calls whose result says that they failed.
        self.identify_as = None
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind(str(path))
        self._socket.listen()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def calls_on(self, position):
        return [call for chip, call in self.calls if chip == position]

    def stay_in_reset(self):
        self.during["reset"] = self.host.hold_in_reset
        self.during["finish"] = self.host.restore

    def _serve(self):
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                return
            with connection:
                request, flags, _, argument, path = CALL.unpack(connection.recv(CALL.size))
                result, argument = self._answer(request, flags, argument, path.rstrip(b"\0"))
                connection.send(CALL.pack(request, flags, result, argument, path))

    def _answer(self, request, flags, argument, path):
        position = [chip.number for chip in self.host.chips].index(int(os.path.basename(path)))
        room, step = struct.unpack_from("II", argument)
        needed = os.O_RDWR | os.O_APPEND | os.O_NONBLOCK | os.O_CLOEXEC
        if request == OPEN and flags & needed == needed:
            call = "open alone" if flags & os.O_EXCL else "open"
        elif request == DEVICE_INFO and room == 20:
            call, bus = "identify", self.identify_as or self.host.chips[position].bus
            argument = struct.pack("II8xH2xH2x", room, room, bus << 8, self.host.domain)
        elif request == RESET and room == 8 and step in STEPS:
            call = STEPS[step]
            argument = struct.pack("IIII", room, step, room, call in self.failing)
        else:
            return errno.EINVAL, argument
        result = self.during.get(call, lambda _: 0)(position) or 0
        self.times[call] = time.monotonic()
        self.calls.append((position, call))
        return result, argument


@pytest.fixture
def serve(node):
    drivers = []

    def start(board="p150a", count=1, machine="x86_64", **settings):
        host = TtHost(node.host_root, board, count) if isinstance(board, str) else board
        drivers.append(Driver(host, node.root / "driver.sock"))
        node.install("tt", **{"reset": "always", "health_interval_ms": 100, **settings})
        shim = BUILD / "tests/support/libraries/tt_driver_shim.so"
        node.start(LD_PRELOAD=str(shim), TT_DRIVER_SOCKET=str(drivers[0].path), TT_MACHINE=machine)
        wait_for(lambda: node.devices(TT))
        return drivers[0]

    yield start
    for driver in drivers:
        driver.close()


def prepare(node, *devices, **parameters):
    config = [opaque(parameters, TT)] if parameters else []
    return node.kubelet(TT).prepare(node.claim(*devices, driver=TT, config=config))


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
    assert driver.calls == []


def test_nothing_is_reset_on_arm(node, serve):
    driver = serve(count=2, machine="aarch64", reset="on-request")
    prepare(node, "tt-0")
    with pytest.raises(Refused, match="cannot reset tt-1 .*no reset on ARM"):
        prepare(node, "tt-1", reset=True)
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
