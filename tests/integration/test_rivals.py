"""A backend stays closed beside its vendor's own programs, and during a rollout.

tests/unit/core/agent has what counts as a rival, and for how long.
"""

import contextlib
import json
import os
import socket
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness.api import SLICES
from harness.commands import Findings, tree
from harness.device_manager import DeviceManager
from harness.waiting import wait_for, wait_until_equal

GPU = "gpu.example.com"
RESOURCE = "example.com/gpu"


@pytest.fixture
def gpu(node):
    """With a fake chip beside the GPU. No agent runs yet."""
    (node.host_root / "version").write_text("1.0.0")
    (node.host_root / "handle").touch()
    (node.host_root / "log").mkdir()
    (node.host_root / "log/opened").touch()
    node.install("gpu", "gpu_like")
    node.install("fake", chips=1)
    return node


def times_opened(node):
    return (node.host_root / "log/opened").read_text().count("opened")


def has_handle(node):
    for fd in Path(f"/proc/{node.agent.hosts().get('gpu')}/fd").glob("*"):
        with contextlib.suppress(OSError):
            if fd.readlink() == node.host_root / "handle":
                return True
    return False


class VendorsDriver:
    """Takes the sockets as Kubernetes' own library does, and leaves them behind when it dies."""

    def __init__(self, node):
        self.directory = node.kubelet_dir / "plugins" / GPU
        self.paths = [
            self.directory / "dra.sock",
            node.kubelet_dir / f"plugins_registry/{GPU}-reg.sock",
        ]
        self.listeners = []

    def start(self):
        for path in self.paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            self.listeners.append(listener := socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            listener.listen()
            threading.Thread(target=self._hang_up, args=(listener,), daemon=True).start()

    @staticmethod
    def _hang_up(listener):
        with contextlib.suppress(OSError):
            while True:
                listener.accept()[0].close()

    def kill(self):
        while self.listeners:
            with self.listeners.pop() as listener:
                listener.shutdown(socket.SHUT_RDWR)

    def sockets(self):
        return [(os.lstat(path).st_ino, os.lstat(path).st_ctime_ns) for path in self.paths]


@pytest.fixture
def vendor(gpu):
    driver = VendorsDriver(gpu)
    yield driver
    driver.kill()


def give_vendor_a_slice_and_a_claim(node):
    pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": GPU, "nodeName": node.name, "pool": pool, "devices": [{"name": "gpu-0"}]}
    node.api.create(SLICES, {"metadata": {"name": f"{node.name}-vendor"}, "spec": spec})
    claim = node.claim("gpu-0", driver=GPU)
    device = SimpleNamespace(
        pool_name=node.name,
        device_name="gpu-0",
        request_names=["gpu"],
        cdi_device_ids=[f"example.com/old={claim.uid}"],
    )
    node.write_kubelet_state({claim: [device]}, GPU)
    node.cdi_dir.mkdir(exist_ok=True)
    (node.cdi_dir / "old.json").write_text('{"kind": "example.com/old", "devices": []}')
    (node.host_root / "old-share").write_text(claim.uid)
    return claim


def write_checkpoint(node, registered, grants=()):
    entries = [
        {"PodUID": pod, "ResourceName": RESOURCE, "DeviceIDs": {"-1": ["GPU-a"]}} for pod in grants
    ]
    draft = node.kubelet_dir / "device-plugins/.draft"
    draft.parent.mkdir(parents=True, exist_ok=True)
    data = {"RegisteredDevices": registered, "PodDeviceEntries": entries}
    draft.write_text(json.dumps({"Data": data}))
    draft.rename(draft.with_name("kubelet_internal_checkpoint"))


def assert_idle(node, cause):
    """As the running agent and the commands tell it."""
    node.agent.wait_for_log(f"backend gpu is idle, because .*{cause}")
    node.agent.wait_until_ready()
    wait_until_equal(lambda: node.agent.metric("polydra_backend_up"), [1, 1])
    wait_for(lambda: not has_handle(node), "the backend to be closed")
    assert node.agent.metric("polydra_backend_restarts_total") == [0, 0]
    assert node.agent.metric("polydra_device_info", backend="gpu") == []
    assert assert_commands_say(node, cause).checks("failed") <= {"cdi"}  # There is no runtime.


def assert_commands_say(node, cause):
    devices = node.command("devices")
    assert devices.stderr.count(cause) == 1
    assert "chip-0" in devices.stdout
    assert "gpu-0" not in devices.stdout
    findings = Findings(node.command("doctor", "-o", "json"))
    assert findings.text("backends").count(cause) == 1
    assert not findings.checks("failed") & {"backends", "devices", "pci", "registration"}
    return findings


@pytest.mark.parametrize("has_served", [False, True], ids=["new", "has-served"])
def test_a_dra_driver_is_left_alone_until_the_operator_takes_over(gpu, vendor, has_served):
    if has_served:
        gpu.start()
        gpu.wait_for_devices(1, GPU)
        gpu.agent.kill()
    opened = times_opened(gpu)
    vendor.start()
    claim = give_vendor_a_slice_and_a_claim(gpu)

    def belongings():
        theirs = gpu.api.get(f"{SLICES}/{gpu.name}-vendor")
        spec = (gpu.cdi_dir / "old.json").stat().st_ctime_ns
        return theirs, spec, vendor.sockets(), tree([vendor.directory])

    before = belongings()
    gpu.start()
    assert_idle(gpu, "another DRA driver is serving")
    wait_until_equal(lambda: len(gpu.slices(GPU)), 1)
    kubelet, own = gpu.kubelet(), gpu.claim("chip-0")
    kubelet.prepare(own)
    kubelet.unprepare(own)

    vendor.kill()
    assert_idle(gpu, "may be restarting")
    gpu.agent.stop()
    gpu.replace_host_file("proc/sys/kernel/random/boot_id", "another boot\n")
    assert_commands_say(gpu, "before the last reboot")
    gpu.start()
    assert_idle(gpu, "before the last reboot")
    assert (belongings(), gpu.records(), times_opened(gpu)) == (before, [], opened)

    gpu.config["backends"]["gpu"]["enabled"] = True
    gpu.restart().wait_for_log(f"adopted claim .*{claim.name}")
    wait_until_equal(lambda: gpu.api.find(f"{SLICES}/{gpu.name}-vendor"), None)
    gpu.wait_for_devices(1, GPU)


@pytest.mark.concurrency
def test_the_agent_withdraws_for_a_dra_driver_but_not_for_another_agent(gpu, vendor):
    first = gpu.start()
    gpu.wait_for_devices(1, GPU)
    gpu.start().wait_for_log("serving gpu.example.com")
    first.stop()
    gpu.restart().wait_for_log("serving gpu.example.com")
    gpu.kubelet(GPU).prepare(gpu.claim("gpu-0", driver=GPU))
    assert not any("is idle" in agent.log for agent in gpu.agents)

    vendor.start()
    sockets = vendor.sockets()
    assert_idle(gpu, "another DRA driver is serving")
    gpu.wait_for_devices(0, GPU)
    assert "is not reset" in gpu.command("devices", "reset", "gpu-0").stderr
    # Not even a claim of the agent's own makes it take the sockets back.
    vendor.kill()
    assert_idle(gpu, "may be restarting")
    assert vendor.sockets() == sockets


def test_the_agent_withdraws_for_a_device_plugin_and_its_pods(gpu):
    gpu.config["backends"]["gpu"]["enabled"] = True
    write_checkpoint(gpu, {"example.com/hostdev": ["0000:04:00.1"]})
    gpu.start()
    gpu.wait_for_devices(1, GPU)
    gpu.kubelet(GPU).prepare(claim := gpu.claim("gpu-0", driver=GPU))

    write_checkpoint(gpu, {RESOURCE: ["GPU-a"]})
    assert_idle(gpu, "another device plugin offers example.com/gpu")
    gpu.wait_for_devices(0, GPU)
    gpu.kubelet(GPU).unprepare(claim)
    wait_until_equal(gpu.leftovers, [])

    (pod := gpu.kubelet_dir / "pods/pod-1").mkdir(parents=True)
    write_checkpoint(gpu, {}, ["pod-1"])
    assert_idle(gpu, "the pod with the UID pod-1")
    pod.rmdir()
    gpu.wait_for_devices(1, GPU)
    assert gpu.kubelet(GPU).can_prepare(gpu.claim("gpu-0", driver=GPU))


@pytest.mark.parametrize(("name", "is_first"), [("amd", True), ("nvidia", False)])
def test_a_users_own_backend_gets_the_driver_name(node, name, is_first):
    def check():
        findings = Findings(node.command("doctor", "-o", "json"))
        assert not {f"backend-{name}", "backend-fake", "backends"} & findings.checks("failed")
        listing = node.command("devices")
        assert idle in listing.stdout + listing.stderr
        assert "chip-0" in listing.stdout

    driver = f"gpu.{name}.com"
    idle = f"backend {name} is idle, because backend fake has the driver name {driver}"
    node.install(name)
    node.config["backends"]["fake"] = {"chips": 1, "driver_name": driver}
    if is_first:
        node.start().wait_for_log(f"idle until some appear for {driver}")
    node.install("fake", chips=1, driver_name=driver)
    if not is_first:
        node.start()
    node.agent.wait_for_log(idle)
    node.wait_for_devices(1, driver)
    check()
    node.agent.stop()
    check()


def test_the_agents_own_device_plugin_is_no_rival(gpu, request):
    gpu.config["mode"] = "device-plugin"
    manager = DeviceManager(gpu.kubelet_dir)
    manager.start()
    request.addfinalizer(manager.stop)
    gpu.start().wait_for_log(f"registered with the kubelet as {RESOURCE}")
    write_checkpoint(gpu, {RESOURCE: ["gpu-0"]})
    gpu.restart().wait_for_log(f"registered with the kubelet as {RESOURCE}")
    assert "is idle" not in gpu.agent.log

    write_checkpoint(gpu, {RESOURCE: ["GPU-a"]})
    assert_idle(gpu, "another device plugin offers")
    wait_until_equal(lambda: len(list(manager.directory.glob("polydra-*"))), 1)


def test_a_standalone_agent_yields_to_another_spec_of_the_kind(gpu, lone_node):
    gpu.config["mode"] = "standalone"
    gpu.start()
    wait_for(lambda: gpu.cdi_names(RESOURCE), "the agent's own spec")
    theirs = gpu.host_root / "etc/cdi/vendor.yaml"
    theirs.parent.mkdir(parents=True)
    theirs.write_text(f"cdiVersion: 0.5.0\nkind: {RESOURCE}\n")
    assert_idle(gpu, "vendor.yaml already defines")
    wait_until_equal(lambda: gpu.cdi_names(RESOURCE), [])
    assert gpu.cdi_names("polydra.dev/fake")

    opened = times_opened(gpu)
    gpu.agent.stop()
    assert_commands_say(gpu, "vendor.yaml already defines")
    gpu.start()
    assert_idle(gpu, "vendor.yaml already defines")
    assert (times_opened(gpu), theirs.exists()) == (opened, True)


def test_a_rollout_closes_its_own_backend_also_across_restarts(gpu, proxy):
    def enter(phase, driver=GPU):
        progress = json.dumps({"phase": phase, "driverName": driver})
        metadata = {"annotations": {"polydra.dev/rollout": progress}}
        gpu.api.patch(f"/api/v1/nodes/{gpu.name}", {"metadata": metadata})

    closed = "backend gpu is closed while a rollout"
    enter("Installing", "fake.polydra.dev")
    gpu.start()
    gpu.wait_for_devices(1, GPU)
    assert gpu.kubelet(GPU).can_prepare(gpu.claim("gpu-0", driver=GPU))
    assert has_handle(gpu)
    assert gpu.taints() == {}

    enter("Installing")
    wait_for(lambda: not has_handle(gpu), "the backend to be closed")
    gpu.wait_for_taints({"gpu-0": "unknown:NoSchedule"}, GPU)
    gpu.agent.wait_until_ready()
    wait_until_equal(lambda: gpu.agent.metric("polydra_backend_up"), [1, 1])
    opened = times_opened(gpu)
    proxy.down = True
    gpu.restart().wait_for_log(closed)
    proxy.down = False
    gpu.restart().wait_for_log(closed)
    gpu.agent.wait_until_ready()
    assert times_opened(gpu) == opened

    gpu.replace_host_file("version", "2.0.0")
    enter("Verifying")
    gpu.wait_for_taints({}, GPU)
    assert gpu.attributes("gpu-0", GPU)["driverVersion"] == "2.0.0"

    gpu.agent.stop()
    enter("Installing")
    gpu.start().wait_for_log(closed)
    assert times_opened(gpu) == opened + 1
