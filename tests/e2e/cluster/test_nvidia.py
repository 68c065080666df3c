"""NVIDIA GPUs with the real scheduler, kubelet and runtimes. Pods load the stub libraries."""

import shutil

import pytest
import yaml
from harness.api import CLAIMS
from harness.build import SOURCE
from harness.cluster import request
from harness.glibc_image import import_image, make_root
from harness.nvidia_host import NVIDIA, OPERATOR_ROOT, stub_library
from harness.nvidia_node import plug_into_cluster
from harness.podman import output
from harness.waiting import wait_for, wait_until_equal

CONFINED = {
    "runAsUser": 1000,
    "runAsGroup": 1000,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}
DRIVERS_CUDA = "libcuda.so.550.163.01"


@pytest.fixture
def image(root):
    import_image("localhost/glibc:test", make_root(root / "glibc", {}))
    return {"image": "localhost/glibc:test", "securityContext": CONFINED}


def serve(node, count=2, **settings):
    host = plug_into_cluster(node, count=count, **settings)
    node.apply_example("nvidia/deviceclasses.yaml")
    node.serve(NVIDIA)
    return host


def claim_of(node, example):
    text = (SOURCE / f"packaging/examples/nvidia/{example}.yaml").read_text()
    devices = next(yaml.safe_load_all(text))["spec"]["spec"]["devices"]
    return node.request_claim(*devices.pop("requests"), **devices)


def limited(node, image, resource="nvidia.com/gpu"):
    return node.create_pod(containers=[{**image, "resources": {"limits": {resource: 1}}}])


def gpus_in(pod):
    """Also checks that the pod's user could run CUDA on them."""
    pod.wait_until_running()
    loaded = pod.run("load_libraries libcuda.so.1 libcuda.so libnvidia-nvvm.so.4").split()
    assert loaded == [DRIVERS_CUDA, DRIVERS_CUDA, "libnvidia-nvvm.so.550.163.01"]
    assert "libnvidia-ml.so.1 (libc6" in pod.run("ldconfig -p")
    assert set(pod.run("stat -c %a /dev/nvidia[0-9] /dev/nvidiactl /dev/nvidia-uvm").split()) == {
        "666"
    }
    return pod.run("cd /dev; echo nvidia[0-9]").split()


def test_whole_gpus_by_claim_and_by_limit_and_xid_48_until_a_reset(node, image):
    host = serve(node, count=4)
    host.raise_xid(0, 48)
    node.wait_for_taints({"gpu-0": "unhealthy:NoSchedule"}, NVIDIA)
    linked = node.create_pod(claim_of(node, "nvlink"), containers=[image])
    assert gpus_in(linked) == ["nvidia1", "nvidia2"]
    assert gpus_in(limited(node, image)) == ["nvidia3"]
    held = "polydra_device_allocation_info"
    wait_until_equal(lambda: node.agent.metric(held, pod=linked.name, container="main"), [1, 1])

    waiting = node.create_pod(claim_of(node, "one-gpu"), containers=[image])
    waiting.wait_until_unschedulable()
    assert node.command("devices", "reset", "gpu-0").returncode == 0
    assert gpus_in(waiting) == ["nvidia0"]
    linked.restart_container()
    assert gpus_in(linked) == ["nvidia1", "nvidia2"]


def test_a_mig_device_is_made_for_a_pod_and_keeps_the_whole_gpu_waiting(node, image):
    host = serve(node, count=1, mig_on_demand=True)
    claim = claim_of(node, "mig")
    pod = node.create_pod(claim, containers=[image])
    assert gpus_in(pod) == ["nvidia0"]
    assert pod.run("cd /dev/nvidia-caps; stat -c %n:%a *").split() == [
        "nvidia-cap12:444",
        "nvidia-cap13:444",
    ]
    assert host.layout(0) == [(19, 0)]
    whole = node.create_pod(claim_of(node, "one-gpu"), containers=[image])
    whole.wait_until_unschedulable()
    pod.delete()
    node.api.delete(f"{CLAIMS}/{claim}")
    assert gpus_in(whole) == ["nvidia0"]
    assert host.layout(0) is None


def test_pods_share_one_gpu_with_a_time_slice(node, image):
    host = serve(node, count=1, shares=2)
    for _ in range(2):
        pod = node.create_pod(claim_of(node, "time-slicing"), containers=[image])
        assert gpus_in(pod) == ["nvidia0"]
    node.create_pod(claim_of(node, "time-slicing")).wait_until_unschedulable()
    assert [call.split()[-1] for call in host.take_changes()] == ["DEFAULT", "3"]


def test_pods_share_one_gpu_by_memory(node):
    serve(node, count=1, consumable_shares="memory")

    def asking(amount):
        wanted = request(driver=NVIDIA, capacity={"requests": {"memory": amount}})
        return node.create_pod(node.request_claim(wanted))

    for amount in ("50Gi", "20Gi"):
        asking(amount).wait_until_running()
    asking("11Gi").wait_until_unschedulable()


# The node's resource outlives the plugin, and would hide a DeviceClass's of the same name.
@pytest.mark.alpha_gates_off
def test_a_device_plugins_pod_can_run_cuda_once_uvm_is_loaded(node, image):
    node.config["mode"] = "device-plugin"
    host = plug_into_cluster(node, count=1)
    host.load_modules(uvm=False)
    host.path(f"{OPERATOR_ROOT}/dev/nvidia-uvm").unlink()
    # This runs with the driver root as its /, so the test sees its arguments there.
    shutil.copy("/bin/busybox", host.path(f"{OPERATOR_ROOT}/usr/bin"))
    script = '#!/usr/bin/busybox sh\necho "$@" >/asked\n'
    host.write(f"{OPERATOR_ROOT}/usr/bin/nvidia-modprobe", script, 0o755)
    node.start().wait_for_log("nvidia-uvm is not loaded")
    assert host.path(f"{OPERATOR_ROOT}/asked").read_text() == "-u -c 0\n"
    host.load_modules()
    assert gpus_in(limited(node, image)) == ["nvidia0"]


def test_podman_gets_all_gpus_and_an_images_newer_cuda(node, root):
    node.config["mode"] = "standalone"
    plug_into_cluster(node)
    node.start()
    wait_for(lambda: "all" in node.cdi_names("nvidia.com/gpu"))
    script = "cd /dev; echo nvidia[0-9]; load_libraries libcuda.so.1"
    for version, loaded in (("535.54.03", DRIVERS_CUDA), ("570.86.15", "libcuda.so.570.86.15")):
        name = f"libcuda.so.{version}"
        compat = {f"/usr/local/cuda-12/compat/{name}": stub_library("libcuda.so.1", name)}
        rootfs = make_root(root / version, compat)
        (rootfs / "usr/local/cuda").symlink_to("/usr/local/cuda-12")
        (rootfs / "usr/local/cuda-12/compat/libcuda.so.1").symlink_to(name)
        seen = output("nvidia.com/gpu=all", script, "--user=1234", "--read-only", rootfs=rootfs)
        assert seen == ["nvidia0", "nvidia1", loaded]
    assert output("nvidia.com/gpu=1", "echo /dev/nvidia[0-9]") == ["/dev/nvidia1"]
