"""SIGHUP, and what the agent tells a service manager."""

import json
import signal
import socket

import pytest
from harness.waiting import wait_for, wait_until_equal

KIND = "polydra.dev/fake"


def reload(node, expected="reloaded the configuration"):
    before = node.agent.log.count(expected)
    node.agent.process.send_signal(signal.SIGHUP)
    wait_for(lambda: node.agent.log.count(expected) > before, expected)


@pytest.fixture
def manager(lone_node):
    """The socket on which a standalone agent with one fake chip notifies."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(lone_node.root / "notify"))
        manager.settimeout(30)
        lone_node.config["mode"] = "standalone"
        lone_node.install("fake", chips=1)
        lone_node.start(NOTIFY_SOCKET=manager.getsockname(), WATCHDOG_USEC="300000")
        yield manager


def hear(manager, text):
    for _ in range(1000):
        if text in manager.recv(4096).decode():
            return
    pytest.fail(f"the agent never said {text}")


def test_it_is_ready_once_its_specs_are_and_then_feeds_the_watchdog(lone_node, manager):
    hear(manager, "READY=1")
    assert lone_node.cdi_names(KIND) == ["chip-0", "all"]
    hear(manager, "WATCHDOG=1\nSTATUS=Mode standalone: 1 of 1 devices healthy")
    lone_node.tell_chip("chip-0", "unhealthy")
    hear(manager, "0 of 1 devices healthy")
    lone_node.agent.process.send_signal(signal.SIGHUP)
    hear(manager, "RELOADING=1")
    hear(manager, "READY=1")
    lone_node.agent.process.terminate()
    hear(manager, "STOPPING=1")


@pytest.fixture
def machine(lone_node):
    lone_node.config["mode"] = "standalone"
    lone_node.install("fake", chips=1)
    lone_node.start().wait_until_ready()
    return lone_node


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[broken", "extra.toml"),
        ('mode = "other"', "mode must be"),
        ('mode = "dra"', "no API server is known"),
        ("[backends.fake]\nchipz = 2", "chipz"),
        ("[backends.fake]\nchips = -1", "backend fake would not start"),
        ('state_dir = "/proc/none"', "/proc/none"),
        ('host_root = "typo"', "typo is not a directory"),
        ('backend_dir = "typo"', "typo is not a directory"),
        ('cdi_dir = "config.toml/cdi"', "config.toml is not a directory"),
    ],
)
def test_a_bad_configuration_keeps_the_old_one(machine, text, cause):
    extra = machine.root / "conf.d/extra.toml"
    extra.parent.mkdir()
    extra.write_text(text)
    reload(machine, "not reloaded")
    assert cause in machine.agent.log.partition("not reloaded")[2]
    machine.agent.wait_until_ready()
    assert machine.cdi_names(KIND) == ["chip-0", "all"]
    extra.write_text("[backends.fake]\nchips = 2")
    reload(machine)
    wait_until_equal(lambda: machine.cdi_names(KIND), ["chip-0", "chip-1", "pair-0", "all"])


def test_the_spec_moves_with_its_dir(machine):
    old, machine.cdi_dir = machine.cdi_dir, machine.root / "other"
    machine.write_config()
    reload(machine)
    wait_for(machine.specs)
    assert not list(old.iterdir())


def test_a_service_manager_is_asked_to_retry_until_the_kubeconfig_exists(lone_node):
    flag = f"--kubeconfig={lone_node.root}/kubelet.conf"
    assert lone_node.command("serve", flag).returncode == 1
    assert (
        lone_node.command("serve", flag, NOTIFY_SOCKET=f"{lone_node.root}/notify").returncode == 3
    )


def test_a_change_of_logging_interrupts_nothing(machine):
    hosts = machine.agent.hosts()
    machine.config["log"] = {"format": "json"}
    machine.write_config()
    reload(machine)
    assert json.loads(machine.agent.log.splitlines()[-1])["level"] == "info"
    assert machine.agent.hosts() == hosts


def test_a_backend_that_is_broken_already_does_not_stop_a_reload(machine):
    (machine.backend_dir / "junk.so").write_text("not a library")
    machine.config["on_unhealthy"] = "evict"
    machine.write_config()
    reload(machine)


@pytest.mark.concurrency
def test_claims_and_slices_outlast_a_reload(node, kubelet):
    claim = node.claim("chip-0")
    kubelet.prepare(claim)
    (before,) = node.slices()
    node.config["backends"]["fake"]["chips"] = 5
    node.write_config()
    reload(node)
    node.wait_for_devices(5)
    assert node.slices()[0]["metadata"]["uid"] == before["metadata"]["uid"]
    assert node.setups() == {"chip-0": [claim.uid]}
    node.kubelet().unprepare(claim)
    assert not node.leftovers()


def test_leaving_dra_mode_under_a_claim_is_warned_of(node, kubelet):
    kubelet.prepare(node.claim("chip-0"))
    node.config["mode"] = "standalone"
    node.write_config()
    reload(node)
    node.agent.wait_for_log("was prepared in dra mode")
