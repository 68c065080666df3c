"""One agent serves five vendors at once, and the shipped AMD examples run."""

import os
import stat
from pathlib import Path

import yaml
from harness.amd_driver import AmdDriver
from harness.amd_host import AmdHost
from harness.build import SOURCE
from harness.cluster import request
from harness.furiosa_host import FuriosaHost
from harness.glibc_image import import_image, make_root
from harness.nvidia_host import NVIDIA
from harness.nvidia_node import plug_into_cluster
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_until_equal

TPU, TT, FURIOSA, AMD = "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai", "gpu.amd.com"
USER = {"runAsUser": 1000, "runAsGroup": 1000}


def guard_amd_nodes(host):
    """Only root and the group 109 may open them. With the numbers of /dev/null, they do open."""
    for file in (host.path("dev/kfd"), *host.path("dev/dri").iterdir()):
        path = Path("/", file.relative_to(host.root))
        path.unlink()
        os.mknod(path, stat.S_IFCHR, Path("/dev/null").stat().st_rdev)
        os.chown(path, 0, 109)
        path.chmod(0o660)


def opened_amd_nodes(pod):
    script = "for node in /dev/kfd /dev/dri/*; do true <>$node && echo $node; done"
    return set(pod.wait_until_running().run(script).split())


def test_a_pod_that_is_not_root_gets_a_device_of_each_of_five_vendors(node, root):
    TpuHost(node.host_root, "v6e", 1)
    tt = TtHost(node.host_root, "p150a")
    furiosa = FuriosaHost(node.host_root, count=1)
    amd = AmdHost(node.host_root, count=1)
    node.mirror_nodes()
    guard_amd_nodes(amd)
    plug_into_cluster(node, count=1)
    for backend in ("tpu", "tt", "amd"):
        node.install(backend)
    node.install("furiosa", partitions=[])
    import_image("localhost/glibc:test", make_root(root / "glibc", {}))
    drivers = (TPU, TT, FURIOSA, NVIDIA, AMD)
    with tt.beating(), furiosa.beating():
        node.serve(*drivers)
        claim = node.request_claim(*(request(f"r{i}", one) for i, one in enumerate(drivers)))
        container = {"image": "localhost/glibc:test", "securityContext": USER}
        pod = node.create_pod(claim, containers=[container])
        assert opened_amd_nodes(pod) == amd.nodes(0)
        assert pod.run("id -u; id -G").split() == ["1000", "1000"]
        others = ["/dev/vfio/0", "/dev/tenstorrent/0", "/dev/rngd/npu0mgmt", "/dev/nvidia0"]
        script = f"for node in {' '.join(others)}; do test -r $node -a -w $node && echo $node; done"
        assert pod.run(script).split() == others
        assert pod.run("load_libraries libcuda.so.1").startswith("libcuda.so.")
        pod.delete()
        wait_until_equal(node.leftovers, [])


def claim_of(node, example):
    text = (SOURCE / f"packaging/examples/amd/{example}.yaml").read_text()
    devices = next(yaml.safe_load_all(text))["spec"]["spec"]["devices"]
    return node.request_claim(*devices.pop("requests"), **devices)


def test_the_amd_examples_share_a_host_that_is_partitioned_on_demand(node, root, request):
    host = AmdHost(node.host_root, count=6)
    driver = AmdDriver(host, root / "amd.sock")
    request.addfinalizer(driver.close)
    node.mirror_nodes()
    guard_amd_nodes(host)
    node.install("amd", partition_on_demand=True)
    node.apply_example("amd/deviceclasses.yaml")
    node.serve(AMD, **driver.environment)
    pods = [
        node.create_pod(claim_of(node, example), securityContext=USER)
        for example in ("two-partitions", "one-hive", "one-gpu")
    ]
    parts, hive, one = (opened_amd_nodes(pod) - {"/dev/kfd"} for pod in pods)
    assert [len(nodes) for nodes in (parts, hive, one, parts | hive | one)] == [4, 8, 2, 14]
    ((position, mode),) = driver.writes
    assert mode == "CPX"
    assert parts < set().union(*(host.nodes(position, partition) for partition in range(8)))
    # The class of the limit passes over that GPU's free partitions.
    pods[2].delete()
    plain = node.request_claim({"name": "gpu", "exactly": {"deviceClassName": f"static.{AMD}"}})
    assert opened_amd_nodes(node.create_pod(plain, securityContext=USER)) - {"/dev/kfd"} == one
    half = {"name": "half", "exactly": {"deviceClassName": AMD}}
    selector = {"cel": {"expression": f'device.attributes["{AMD}"].computePartition == "dpx"'}}
    half["exactly"]["selectors"] = [selector]
    waiting = node.create_pod(node.request_claim(half), securityContext=USER)
    waiting.wait_until_unschedulable()
    pods[0].delete()
    assert opened_amd_nodes(waiting) in (host.nodes(position, 0), host.nodes(position, 1))
    assert host.gpus[position].mode == "DPX"
