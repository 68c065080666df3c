"""When claims cannot be served, the probes say so and why, and health is still published."""

import fcntl
import os
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest
from harness.build import SANITIZED
from harness.commands import Findings
from harness.kubelet import Refused
from harness.node import FAKE, ODD
from harness.starvation import Starvation
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

LOCKED = "the claim ledger is locked: another process holds"
STALLED = "the disk is stalled"


@contextmanager
def locked_ledger(node, driver):
    with (node.state_dir / "drivers" / driver / "ledger.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def wait_until_unready(node, cause):
    """The chart's probe needs three failures, 5 s apart, out of the 30 s that are promised."""
    wait_for(lambda: cause in node.agent.probe("/readyz")[1], cause, timeout=20)
    assert node.agent.probe("/readyz")[0] == 503
    probe = node.command("probe", "--ready")
    assert probe.returncode == 1
    assert cause in probe.stderr


def refusal(call, *claims):
    with pytest.raises(Refused) as refused:
        call(*claims)
    return str(refused.value)


@pytest.mark.concurrency
@pytest.mark.parametrize(
    ("fault", "cause"), [("lock", LOCKED), ("stalled-syncs", STALLED), ("stalled-writes", STALLED)]
)
def test_a_stuck_ledger_is_named_and_health_is_still_published(node, fault, cause):
    """With a backend that takes one call at a time, so that a call that waited would block it."""
    starvation = Starvation(node.root)
    node.config["timeouts"].update(prepare_seconds=12, call_seconds=2, unknown_seconds=1)
    node.install("odd")
    node.start(**starvation.environment)
    kubelet = node.kubelet(ODD)
    node.agent.wait_until_ready()
    old, new = node.claim("chip-0", driver=ODD), node.claim("chip-1", driver=ODD)
    kubelet.prepare(old)
    host = node.agent.hosts()

    stall = locked_ledger(node, ODD) if fault == "lock" else starvation.of(fault)
    with ThreadPoolExecutor() as pool, stall:
        prepare = pool.submit(refusal, kubelet.prepare, new)
        began = time.monotonic()
        unprepare = pool.submit(kubelet.unprepare, old, *(node.claim() for _ in range(3)))
        wait_until_unready(node, cause)
        node.tell_odd("unhealthy")
        node.wait_for_taints({"chip-1": "unhealthy:NoSchedule"}, ODD)
        assert f"failed: {cause}" in Findings(node.command("doctor", "-o", "json")).text("agent")
        assert cause in prepare.result()
        assert "backend" not in prepare.result()
        # Once the release is written the pod can go, though the disk has not confirmed it.
        refused = unprepare.exception()
        assert refused is None if fault == "stalled-syncs" else cause in str(refused)
        assert time.monotonic() - began < 30
        assert node.agent.probe("/healthz")[0] == 200, "a restart would not help"
        assert node.command("probe").returncode == 0
        assert "backend" not in node.agent.probe("/readyz")[1]
        assert node.taints(ODD) == {"chip-1": "unhealthy:NoSchedule"}

    node.tell_odd()
    node.agent.wait_until_ready()
    node.wait_for_taints({}, ODD)
    kubelet.unprepare(old, new)
    wait_until_equal(node.leftovers, [])
    assert kubelet.can_prepare(new)
    assert node.agent.hosts() == host


@pytest.mark.parametrize(("fault", "cause"), [("lock", LOCKED), ("stalled-syncs", STALLED)])
def test_an_idle_agent_finds_a_stuck_ledger_before_a_pod_does(node, fault, cause):
    starvation = Starvation(node.root)
    node.install("fake", chips=1)
    node.start(**starvation.environment)
    node.kubelet()
    node.agent.wait_until_ready()
    with locked_ledger(node, FAKE) if fault == "lock" else starvation.of(fault):
        wait_until_unready(node, cause)
    node.agent.wait_until_ready()


def test_a_backend_with_files_of_its_own_finds_new_chips_while_the_disk_stalls(node):
    starvation = Starvation(node.root)
    node.install("tt")
    node.start(**starvation.environment)
    node.agent.wait_for_log("no devices; idle")
    with starvation.of("stalled-syncs"):
        host = TtHost(node.host_root)
        wait_for(lambda: len(node.agent.metric("polydra_device_info")) == len(host.chips))
        assert not (node.state_dir / "backends/tt/slots.tsv").exists()
    wait_for((node.state_dir / "backends/tt/slots.tsv").exists)
    assert node.agent.metric("polydra_backend_restarts_total") == [0]


@contextmanager
def no_descriptor_left(agent, kubelet_socket):
    spare = 20
    limit = len(os.listdir(f"/proc/{agent.process.pid}/fd")) + spare
    resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
    with ExitStack() as idle_clients:
        for _ in range(2 * spare):
            idle_clients.enter_context(socket.socket(socket.AF_UNIX)).connect(kubelet_socket)
        yield


@pytest.mark.skipif(SANITIZED, reason="UBSan's check of a virtual call needs a descriptor")
def test_without_descriptors_every_probe_fails_and_the_kubelet_is_accepted_afterwards(node):
    def next_notice():
        return manager.recv(4096).decode()

    def liveness_probe_that_names_the_cause():
        probe = node.command("probe")
        return probe if "used up its" in probe.stderr else None

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(node.root / "notify"))
        manager.settimeout(30)
        node.install("fake", chips=1)
        agent = node.start(NOTIFY_SOCKET=manager.getsockname(), WATCHDOG_USEC="9000000")
        endpoint = node.kubelet().info.endpoint
        agent.wait_until_ready()
        with no_descriptor_left(agent, endpoint):
            agent.wait_for_log("cannot accept the kubelet's connections: Too many open files")
            # Work that ends gives a descriptor back, until the next idle client has taken it.
            wait_for(lambda: "used up its" in node.command("probe", "--ready").stderr)
            assert node.command("probe").returncode == 0, "it may be only a burst"
            assert wait_for(liveness_probe_that_names_the_cause).returncode == 1
            manager.setblocking(False)
            with suppress(BlockingIOError):
                while next_notice():
                    pass
            manager.settimeout(5)
            with suppress(TimeoutError):  # A notice needs a descriptor too.
                assert "WATCHDOG=1" not in next_notice()
        manager.settimeout(30)
        assert node.kubelet().can_prepare(node.claim("chip-0"))
        agent.wait_until_ready()
        assert node.command("probe").returncode == 0
        wait_for(lambda: "WATCHDOG=1" in next_notice())


def test_the_agent_raises_a_low_soft_limit_on_descriptors(node):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        agent = node.start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE)[0] == min(limits[1], 65536)
