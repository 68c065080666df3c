"""No client of a port can exhaust or block its program. Unit tests check each limit alone."""

import contextlib
import re
import resource
import select
import time
from pathlib import Path

import pytest
from harness.build import SANITIZED
from harness.http_clients import ENDLESS_REQUESTS, MIB, POST, bytes_taken, connect, crowd
from harness.waiting import wait_for
from harness.wiring import Webhook

GET = b"GET /metrics HTTP/1.1\r\n"


def status_field(program, name):
    text = Path(f"/proc/{program.process.pid}/status").read_text()
    return int(re.search(rf"^{name}:\s+(\d+)", text, re.MULTILINE)[1])


def descriptors(program):
    return len(list(Path(f"/proc/{program.process.pid}/fd").iterdir()))


def cpu_ticks(program):
    fields = Path(f"/proc/{program.process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def assert_endless_requests_are_cut(program, port, start, allowance, tls=None):
    peak = status_field(program, "VmHWM")
    for name, (more, filler) in ENDLESS_REQUESTS.items():
        # Most of this waits in the kernel's buffers.
        assert bytes_taken(connect(port, tls), start + more, filler) < 24 * MIB, name
    assert SANITIZED or (status_field(program, "VmHWM") - peak) * 1024 < allowance


def assert_the_crowd_is_bounded_and_delays_no_probe(program, usual):
    # A client is connected as soon as it is in the kernel's backlog, before it is accepted.
    wait_for(lambda: descriptors(program) >= usual + 100, "the crowd to be accepted")
    assert_probes_are_prompt(program)
    # The probes came last, so the whole crowd has been accepted by now.
    assert descriptors(program) <= usual + 140


def assert_probes_are_prompt(program):
    for path in ("/healthz", "/readyz", "/metrics"):
        start = time.monotonic()
        assert program.probe(path)[0] == 200
        # Slow clients are dropped after 5 s, so the probe has not waited for that.
        assert time.monotonic() - start < 3, path


@pytest.fixture
def agent(kubelet, node):
    node.agent.wait_until_ready()
    return node.agent


def test_endless_requests_cost_the_agent_no_memory(agent):
    for start in (GET, POST % b"/metrics"):
        assert_endless_requests_are_cut(agent, agent.port, start, 4 * MIB)
    assert_probes_are_prompt(agent)


@pytest.mark.concurrency
def test_the_agent_serves_probes_and_the_kubelet_beside_a_crowd(agent, node):
    resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
    usual, threads = descriptors(agent), status_field(agent, "Threads")
    with crowd(agent.port, GET):
        assert_the_crowd_is_bounded_and_delays_no_probe(agent, usual)
        assert status_field(agent, "Threads") < threads + 10
        assert len(node.kubelet().prepare(node.claim("chip-0"))) == 1


@pytest.mark.skipif(SANITIZED, reason="UBSan's check of a virtual call needs a descriptor")
def test_the_agent_accepts_again_after_running_out_of_descriptors(agent):
    pid = agent.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with connect(agent.port) as waiting:
        waiting.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        agent.wait_for_log("cannot accept a connection to metrics.listen: Too many open files")
        ticks = cpu_ticks(agent)
        assert select.select([waiting], [], [], 1)[0] == []
        assert cpu_ticks(agent) - ticks < 10
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert waiting.recv(100).startswith(b"HTTP/1.1 200 ")
    assert agent.log.count("cannot accept a connection to metrics.listen") == 1


@pytest.mark.concurrency
def test_both_ports_of_the_controller_are_bounded(controllers):
    with contextlib.closing(Webhook(controllers)) as webhook:
        replica = webhook.start()
        start = POST % b"/wire"
        assert_endless_requests_are_cut(replica, replica.port, GET, 4 * MIB)
        assert_endless_requests_are_cut(replica, webhook.port, start, 24 * MIB, webhook.trust())
        usual = descriptors(replica)
        with crowd(replica.port, GET):
            assert_the_crowd_is_bounded_and_delays_no_probe(replica, usual)
        with crowd(webhook.port, start, webhook.trust()):
            assert_probes_are_prompt(replica)
            assert webhook.is_called()
            assert descriptors(replica) <= usual + 660
