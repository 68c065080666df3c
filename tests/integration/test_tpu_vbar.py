"""Where containers are told to find Google's vbar control agent, and doctor's check of it."""

import socket
import stat

import pytest
from harness.commands import Findings
from harness.tpu_node import TpuNode
from harness.waiting import wait_for, wait_until_equal

VARIABLE = "VBAR_CONTROL_SERVICE_URL"
SOCKET_DIR = "/var/run/tpu-plugin"


@pytest.fixture
def tpu(node):
    return TpuNode(node)


@pytest.fixture
def port():
    """Refuses connections until the test has it listen."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


def url_of(port):
    return f"127.0.0.1:{port.getsockname()[1]}"


def doctor(node):
    return Findings(node.command("doctor", "-o", "json")).text("backends")


def test_doctor_warns_only_until_the_agent_answers_and_chips_are_served_meanwhile(node, tpu, port):
    host = tpu.serve(vbar_url=url_of(port))
    wait_for(lambda: f"vbar control agent does not answer at {url_of(port)}" in doctor(node))
    assert "vbarAgent.enabled=true" in doctor(node)
    assert tpu.container().env[VARIABLE] == url_of(port)
    node.agent.wait_until_ready()
    tpu.wait_for_health({})

    port.listen()
    host.rescan()
    node.agent.wait_for_log("vbar control agent now answers")
    wait_for(lambda: "vbar" not in doctor(node))


@pytest.mark.parametrize(
    ("chip", "warns"), [("v5e", False), ("v5p", False), ("tpu7x", True), ("tpu8t", True)]
)
def test_doctor_checks_without_a_running_agent_where_the_chips_need_it(
    node, tpu, port, chip, warns
):
    tpu.plug(chip)
    node.install("tpu", vbar_url=url_of(port))
    findings = doctor(node)
    assert findings.startswith("ok: tpu")
    assert ("warning: backend tpu: Google's vbar control agent" in findings) == warns


def test_a_host_without_an_address_is_reported_unless_no_url_is_wanted(node, tpu):
    tpu.plug().set_default_route(None)
    tpu.start(devices=4)
    wait_for(lambda: "no IPv4 default route gives this host's address" in doctor(node))
    assert VARIABLE not in tpu.container().env

    tpu.environment["NODE_IP"] = "127.0.0.1"
    tpu.start(vbar_url="none")
    assert VARIABLE not in tpu.container().env
    assert "vbar" not in doctor(node)


def test_the_socket_is_mounted_checked_and_opened_to_every_user_at_each_start(node, tpu):
    host = tpu.plug()
    host.path(SOCKET_DIR).mkdir(parents=True)
    path = host.path(f"{SOCKET_DIR}/vbar.sock")
    tpu.start(devices=4, vbar_url=f"unix://{SOCKET_DIR}/vbar.sock")
    container = tpu.container()
    assert container.env[VARIABLE] == f"unix://{SOCKET_DIR}/vbar.sock"
    assert container.mounts[SOCKET_DIR]["hostPath"] == SOCKET_DIR
    assert "ro" in container.mounts[SOCKET_DIR]["options"]

    for _ in range(2):
        wait_for(lambda: "does not answer at unix:" in doctor(node))
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen()
            wait_until_equal(lambda: stat.S_IMODE(path.stat().st_mode), 0o666)
            wait_for(lambda: "vbar" not in doctor(node))
        # The socket's file is still there, as after a crash.
        host.rescan()


def test_a_url_that_cannot_be_used_is_refused(node, tpu):
    tpu.plug()
    node.install("tpu", vbar_url="unix:///run/vbar.sock")
    assert "it must be an IP address and a port" in doctor(node)
