"""What the agent needs only for speed, metrics, labels or Events: without it, it serves on, warns
once, shows it in `doctor`, and recovers when it returns."""

import re
import shutil
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest
from harness.api_server import free_port
from harness.commands import Findings
from harness.device_manager import DeviceManager
from harness.starvation import Starvation
from harness.waiting import wait_for, wait_until_equal


def degradations(node):
    findings = Findings(node.command("doctor", "-o", "json")).all
    return [
        text
        for one in findings
        if one["check"] == "optional" and one["status"] == "warning"
        for text in (one["summary"], *one["details"])
    ]


def wait_for_degradation(node, cause, count=1):
    wait_until_equal(lambda: sum(cause in one for one in degradations(node)), count)
    node.agent.wait_for_log(f"warning.*{re.escape(cause)}", count)
    assert len(re.findall(f"warning.*{re.escape(cause)}", node.agent.log)) == count


def wait_for_recovery(node, cause, count=1):
    wait_for(lambda: not any(cause in one for one in degradations(node)), f"the end of {cause}")
    assert len(re.findall(f"warning.*{re.escape(cause)}", node.agent.log)) == count


def inotify_watches(pid):
    watches = 0
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):  # The process has closed it since the listing.
            watches += descriptor.read_text().count("inotify wd:")
    return watches


@pytest.mark.concurrency
@pytest.mark.parametrize(
    ("fault", "limit"),
    [("no-inotify-instances", "max_user_instances"), ("no-inotify-watches", "max_user_watches")],
)
def test_without_inotify_files_are_polled(node, fault, limit):
    starvation = Starvation(node.root)
    node.install("fake", chips=2)
    with starvation.of(fault):
        node.start(**starvation.environment)
        node.kubelet().prepare(node.claim("chip-0"))
        node.agent.wait_until_ready()
        wait_for_degradation(node, limit, count=2)  # The agent's, and the backend's.
        (spec,) = node.specs()
        spec.unlink()
        wait_for(spec.exists, timeout=5)
        node.tell_chip("chip-1", "unhealthy")
        wait_for(node.taints, timeout=5)
        node.install("odd")
        wait_for(lambda: "odd" in node.agent.hosts(), timeout=5)
        (node.backend_dir / "odd.so").unlink()
    wait_for(lambda: not any(limit in one for one in degradations(node)))
    for pid in (node.agent.process.pid, node.agent.hosts()["fake"]):
        assert inotify_watches(pid) > 0


def test_without_uevents_the_backend_is_polled(node):
    starvation = Starvation(node.root)
    node.install("fake", chips=2)
    with starvation.of("no-netlink"):
        node.start(**starvation.environment)
        assert node.kubelet().can_prepare(node.claim("chip-0"))
        wait_for_degradation(node, "the kernel's uevents")
    wait_for_recovery(node, "the kernel's uevents")


def test_a_metrics_port_that_is_taken_is_opened_once_it_is_free(node):
    node.install("fake", chips=1)
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        node.start(f"--metrics-listen=127.0.0.1:{port}").port = port
        assert node.kubelet().can_prepare(node.claim("chip-0"))
        wait_for(lambda: node.command("probe", "--ready").returncode == 0)
        wait_for_degradation(node, f"127.0.0.1:{port}")
    wait_for_recovery(node, f"127.0.0.1:{port}")
    assert node.agent.metric("polydra_device_allocated") == [1]


def test_a_feature_file_that_cannot_be_written_is_written_later(node):
    features = node.root / "features.d"
    (features / ".polydra-fake.tmp").mkdir(parents=True)
    node.config["labels"] = {"feature_dir": str(features)}
    node.install("fake", chips=1)
    node.start()
    assert node.kubelet().can_prepare(node.claim("chip-0"))
    wait_for_degradation(node, "not written to feature_dir")
    (features / ".polydra-fake.tmp").rmdir()
    wait_for_recovery(node, "not written to feature_dir")
    assert (features / "polydra-fake").exists()


def test_readings_that_fail_return(node):
    node.config["metrics"] = {"interval_seconds": 1}
    node.install("odd")
    node.tell_odd("complete", "fail telemetry")
    node.start()
    wait_for_degradation(node, "no readings")
    node.tell_odd("complete")
    wait_for_recovery(node, "no readings")
    assert node.agent.metric("polydra_device_power_watts") == [120]


def test_a_device_plugin_serves_until_its_kubeconfig_comes(node):
    real, awaited = node.config["kubernetes"]["kubeconfig"], node.root / "kubelet.conf"
    node.config["mode"] = "device-plugin"
    node.config["kubernetes"]["kubeconfig"] = str(awaited)
    node.install("fake", chips=2)
    manager = DeviceManager(node.kubelet_dir)
    manager.start()
    try:
        node.start().wait_until_ready()
        wait_for_degradation(node, "without the API server")
        shutil.copy(real, awaited)
        wait_for_recovery(node, "without the API server")
        node.agent.wait_for_log("registered with the kubelet", count=2)
        node.tell_chip("chip-0", "unhealthy")
        wait_for(node.events)
    finally:
        manager.stop()


def test_without_threads_a_reload_is_refused_and_a_stop_is_clean(node):
    starvation = Starvation(node.root)
    node.install("fake", chips=2)
    node.start(**starvation.environment)
    node.kubelet()
    node.agent.wait_until_ready()
    node.install("fake", chips=3)
    node.write_config()
    with starvation.of("no-threads"):
        node.agent.process.send_signal(signal.SIGHUP)
        node.agent.wait_for_log("not reloaded, so the old configuration stays")
        node.agent.stop()
