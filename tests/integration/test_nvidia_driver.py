"""NVIDIA's driver as it is met on real nodes: late, replaced, slow, incomplete or absent."""

import os
import shutil
import stat
import subprocess

import pytest
from harness.commands import Findings, polydra, tree
from harness.device_manager import DeviceManager
from harness.kubelet import Refused
from harness.nvidia_host import NVIDIA, OPERATOR_ROOT, NvidiaHost, instance
from harness.nvidia_node import NvidiaNode
from harness.waiting import wait_for, wait_until_equal

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
OPTIONAL = [
    *(f"nvmlDeviceGet{name}" for name in ("Name", "VbiosVersion", "Brand", "Architecture")),
    *(f"nvmlDeviceGet{name}" for name in ("CudaComputeCapability", "MemoryInfo", "PciInfo_v3")),
    *(f"nvmlDeviceGet{name}Mode" for name in ("Mig", "Addressing", "Virtualization")),
    *(f"nvmlDeviceGet{name}" for name in ("NvLinkState", "TopologyCommonAncestor")),
    *(f"nvmlDeviceGet{name}" for name in ("GpuFabricInfo", "GpuFabricInfoV", "FieldValues")),
    *(f"nvmlDeviceGet{name}" for name in ("TotalEccErrors", "RemappedRows")),
    *("nvmlSystemGetCudaDriverVersion", "nvmlEventSetCreate"),
]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs mknod or chroot")


@pytest.mark.parametrize("how", ["missing", "failing"])
def test_gpus_are_served_without_any_optional_call(node, how):
    gpus = NvidiaNode(node, installed=False)
    gpus.host.install_driver(without=tuple(OPTIONAL) if how == "missing" else ())
    gpus.host.update(calls={name: {"result": 999} for name in OPTIONAL})
    gpus.start(2)
    assert "capacity" not in node.devices(NVIDIA)["gpu-1"]
    assert node.attributes("gpu-1", NVIDIA)["resource.kubernetes.io/pciBusID"] == "0000:1b:00.0"
    assert "/dev/nvidia1" in gpus.container(gpus.claim("gpu-1")).nodes
    assert node.taints(NVIDIA) == {}
    node.agent.wait_for_log("gpu-0 reports no Xids")
    if how == "failing":
        gpus.host.update(calls=None, brand=99, architecture=2**32 - 1, addressing_mode=2)
        wait_for(lambda: "addressingMode" in node.attributes("gpu-1", NVIDIA))
        expected = {"brand": "Unknown", "architecture": "Unknown", "addressingMode": "ATS"}
        assert expected.items() <= node.attributes("gpu-1", NVIDIA).items()


@pytest.mark.concurrency
def test_calls_that_outlast_the_deadline_delay_neither_claims_nor_faults(node):
    node.config["metrics"] = {"interval_seconds": 1}
    gpus = NvidiaNode(node, count=8)
    slow = {"seconds": 11}
    gpus.host.update(calls={"nvmlDeviceGetBrand": slow, "nvmlDeviceGetPowerUsage": slow})
    gpus.start(8)
    process = node.agent.hosts()["nvidia"]
    gpus.host.update(calls={"nvmlDeviceGetRemappedRows": slow})
    assert "/dev/nvidia3" in gpus.container(gpus.claim("gpu-3")).nodes
    gpus.host.raise_xid(5, 119)
    gpus.wait_for_taints({"gpu-5": "unhealthy"})
    assert node.agent.hosts()["nvidia"] == process
    assert node.agent.metric("polydra_backend_restarts_total", backend="nvidia") == [0]


@pytest.mark.concurrency
def test_a_driver_that_comes_late_and_is_then_replaced_is_followed(node):
    gpus = NvidiaNode(node, driver_root=OPERATOR_ROOT, installed=False)
    gpus.start()
    node.agent.wait_for_log("no GPU is offered: there is no libnvidia-ml.so.1 under /run/nvidia")
    node.agent.wait_until_ready()
    assert "warning: the NVIDIA GPUs at 0000:1a:00.0" in gpus.doctor().text("backend-nvidia")
    gpus.host.install_driver()
    gpus.wait_for_devices(2)
    devices = gpus.kubelet.prepare(gpus.claim("gpu-0"))

    def libcuda():
        return node.container(devices).mounts[f"{LIBRARIES}/libcuda.so.1"]["hostPath"]

    assert libcuda() == f"{OPERATOR_ROOT}{LIBRARIES}/libcuda.so.550.163.01"
    shutil.rmtree(gpus.host.path(OPERATOR_ROOT))
    wait_for(lambda: not gpus.host.is_open(), "NVML to be released")
    node.agent.wait_for_log("cannot list its devices: there is no libnvidia-ml")
    assert "unhealthy" not in str(node.taints(NVIDIA))
    gpus.host.install_driver("570.86.15")
    wait_until_equal(libcuda, f"{OPERATOR_ROOT}{LIBRARIES}/libcuda.so.570.86.15")
    wait_until_equal(lambda: node.attributes("gpu-1", NVIDIA)["driverVersion"], "570.86.15")


def test_a_half_upgraded_driver_keeps_new_pods_away_and_evicts_none(node):
    node.config.update(on_unhealthy="evict", timeouts={"unknown_seconds": 1})
    gpus = NvidiaNode(node)
    gpus.start(2)
    gpus.host.update(calls={"nvmlInitWithFlags": {"result": 18}})
    gpus.host.install_driver("570.86.15")
    gpus.wait_for_taints({"gpu-0": "unknown", "gpu-1": "unknown"})
    gpus.wait_for_reason("gpu-0", "reboot, or reload the kernel modules")
    gpus.host.update(calls=None)
    gpus.wait_for_taints({})


def test_absolute_links_lead_within_the_root_and_the_hook_is_kept(node):
    gpus = NvidiaNode(node, "root-debian")
    host = gpus.host
    host.path("/usr/lib/nvidia").mkdir()
    host.path("/usr/bin/nvidia-smi").rename(host.path("/usr/lib/nvidia/nvidia-smi"))
    host.path("/etc/alternatives").mkdir(parents=True)
    host.path("/etc/alternatives/smi").symlink_to("/usr/lib/nvidia/nvidia-smi")
    host.path("/usr/bin/nvidia-smi").symlink_to("/etc/alternatives/smi")
    # A 32-bit library is of no use to these containers.
    host.write("/usr/lib/libcuda.so.550.163.01", b"\x7fELF\x01" + bytes(200))
    host.write("/dev/gdrdrv", "")
    # Users other than root can make these.
    for name in ("/tmp/nvidia-mps", "/run/nvidia-fabricmanager/socket"):
        host.path(name).parent.mkdir()
        host.path(name).symlink_to("/usr/bin/nvidia-modprobe")
    gpus.start(2, extra_nodes=["/dev/gdr*", "/dev/absent"])
    container = gpus.container(gpus.claim("gpu-0"))
    assert container.mounts["/usr/bin/nvidia-smi"]["hostPath"] == "/usr/lib/nvidia/nvidia-smi"
    assert "/usr/lib/libcuda.so.550.163.01" not in container.mounts
    assert "/dev/gdrdrv" in container.nodes
    writable = [path for path, mount in container.mounts.items() if "ro" not in mount["options"]]
    assert writable == ["/run/nvidia-persistenced/socket"]
    (hook,) = container.hooks
    assert os.access(hook["path"], os.X_OK)
    os.unlink(hook["path"])
    wait_for(lambda: os.access(hook["path"], os.X_OK), "the hook to be put back")


@pytest.mark.parametrize(
    ("run", "reason"),
    [("no-uvm-nodes", "nvidia-uvm is not loaded"), ("no-gpu-node", "/dev/nvidia0 is missing")],
)
def test_no_spec_is_given_with_which_cuda_would_fail(node, run, reason):
    gpus = NvidiaNode(node, run)
    gpus.host.write("/proc/driver/nvidia/params", "ModifyDeviceFiles: 0\n")
    gpus.start(1)
    gpus.wait_for_taints({"gpu-0": "degraded"})
    claim = gpus.claim("gpu-0")
    with pytest.raises(Refused, match=reason):
        gpus.kubelet.prepare(claim)
    assert reason in gpus.doctor().text("backend-nvidia")
    gpus.host.load_modules()
    for name in ("/dev/nvidia0", "/dev/nvidia-uvm"):
        gpus.host.write(name, "")
    gpus.wait_for_taints({})
    assert "major" not in gpus.container(claim).nodes["/dev/nvidia-uvm"]


@needs_root
def test_libraries_in_an_unusual_directory_are_found_by_the_loaders_cache(node):
    gpus = NvidiaNode(node)
    host = gpus.host
    host.path("/opt").mkdir()
    host.path(LIBRARIES).rename(host.path("/opt/driver"))
    host.write("/etc/ld.so.conf", "/opt/driver\n")
    subprocess.run(["/sbin/ldconfig", "-X", "-r", host.root], check=True)
    gpus.start(2)
    assert "/opt/driver/libcuda.so.1" in gpus.container(gpus.claim("gpu-0")).mounts


@needs_root
def test_missing_and_stale_nodes_are_made_with_their_links(node):
    gpus = NvidiaNode(node, real_nodes=True)
    host = gpus.host
    host.path("/dev/char").mkdir()
    host.path("/dev/nvidia1").unlink()
    host.load_modules(uvm=234)
    host.write("/proc/driver/nvidia/params", "DeviceFileGID: 44\nDeviceFileMode: 432\n")
    node.install("nvidia")
    before = tree([host.root])
    found = gpus.doctor().text("backend-nvidia")
    assert "major number of an earlier module" in found and "/dev/char/195:0" in found
    assert tree([host.root]) == before

    gpus.start(2)
    made = host.path("/dev/nvidia1").stat()
    assert (made.st_mode, made.st_gid) == (stat.S_IFCHR | 0o660, 44)
    assert host.path("/dev/char/195:1").samefile(host.path("/dev/nvidia1"))
    assert host.path("/dev/nvidia-uvm").stat().st_rdev == os.makedev(234, 0)
    assert node.taints(NVIDIA) == {}
    assert "warning" not in gpus.doctor().text("backend-nvidia")


def test_a_library_that_others_can_replace_is_not_loaded(node):
    gpus = NvidiaNode(node)
    gpus.host.path(LIBRARIES).chmod(0o777)
    gpus.start()
    node.agent.wait_for_log("libnvidia-ml.so.550.163.01 is refused: anyone can write")
    gpus.host.path(LIBRARIES).chmod(0o755)
    gpus.wait_for_devices(2)


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("--nvidia-driver-root=run/nvidia", "absolute paths"),
        ("--nvidia-mig-strategy=both", "one of none, single, mixed"),
        ("--nvidia-fatal-xids=48,all", '"all", which is not the number of an Xid'),
    ],
)
def test_a_wrong_setting_is_named(lone_node, setting, complaint):
    lone_node.install("nvidia")
    result = lone_node.command("devices", setting)
    assert complaint in " ".join((result.stdout + result.stderr).split())


@pytest.mark.parametrize("settings", [[], ["--nvidia-mig-on-demand", "--nvidia-shares=2"]])
def test_the_backend_passes_the_conformance_suite(lone_node, settings):
    host = NvidiaHost(lone_node.host_root, count=2)
    host.update(1, mig_mode=1, instances=[instance(9, 4, 2)])
    # The suite prepares each profile several times, and these two take every path.
    host.update(profiles=[one for one in host.read()["profiles"] if one["slices"] in (3, 7)])
    library = lone_node.install("nvidia")
    flags = ("--host-root", host.root, "--prepare", "-o", "json", *settings)
    assert (
        Findings(polydra("backend", "check", library, *flags)).checks("failed", "warning") == set()
    )
    assert [host.layout(0), host.layout(1)] == [None, [(9, 4)]]


def test_a_device_plugin_has_the_vendors_resources_and_prefers_nvlink(lone_node, request):
    lone_node.config["mode"] = "device-plugin"
    manager = DeviceManager(lone_node.kubelet_dir)
    manager.start()
    request.addfinalizer(manager.stop)
    gpus = NvidiaNode(lone_node, "a100", 5)
    host = gpus.host
    for one, other in ((0, 2), (2, 0)):
        host.update(one, nvlinks=[None, host.gpus[other]["pci"]])
    host.update(3, lost=True)
    host.update(4, mig_mode=1, instances=[instance(20, 0, 7)])
    gpus.start(mig_strategy="mixed")
    plugins = {one.request.resource_name: one for one in (manager.next_plugin() for _ in range(2))}
    assert set(plugins) == {"nvidia.com/gpu", "nvidia.com/mig-1g.5gb.me"}
    whole = plugins["nvidia.com/gpu"]
    assert whole.health()["gpu-3"] == "Unhealthy"
    assert whole.prefer(2, ["gpu-0", "gpu-1", "gpu-2", "gpu-3"]) == ["gpu-0", "gpu-2"]
