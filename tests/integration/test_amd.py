"""AMD GPUs and their partitions, with each failure that users of AMD's software report."""

import ctypes
import json
import os
import shutil
import subprocess
import uuid

import pytest
from harness.amd_driver import AmdDriver
from harness.amd_host import AmdHost
from harness.build import BACKENDS, SOURCE, dra
from harness.commands import Findings, polydra
from harness.kubelet import Refused
from harness.node import opaque
from harness.waiting import wait_for, wait_until_equal

AMD = "gpu.amd.com"
MIB = 1 << 20


@pytest.fixture
def plug(node, request):
    """Makes the node's machine, and returns its kernel driver."""

    def make(*arguments, **more):
        driver = AmdDriver(AmdHost(node.host_root, *arguments, **more), node.root / "amd.sock")
        request.addfinalizer(driver.close)
        return driver

    return make


def start(node, driver=None, **settings):
    node.install("amd", health_interval_ms=100, **settings)
    return node.start(**(driver.environment if driver else {}))


def serve(node, devices, driver=None, **settings):
    start(node, driver, **settings)
    return node.wait_for_devices(devices, AMD)


def restart(node, driver):
    node.agent.stop()
    node.start(**driver.environment).wait_until_ready()


def claim(node, *devices, **more):
    return node.claim(*devices, driver=AMD, **more)


def nodes_of(node, held):
    return set(node.container(node.kubelet(AMD).prepare(held)).nodes)


def capacities(device):
    return {name: one["value"] for name, one in device["capacity"].items()}


def doctor(node, **environment):
    return Findings(node.command("doctor", "-o", "json", **environment)).text("backend-amd")


def wait_for_reason(node, device, words):
    stream = node.kubelet(AMD).health()
    wait_for(lambda: words in next(stream)[device].message, f"{device} to say {words!r}")


def tainted(names, health, effect="NoSchedule"):
    return dict.fromkeys(names, f"{health}:{effect}")


@pytest.mark.concurrency
def test_a_gpu_has_the_vendors_names_and_any_user_can_open_its_nodes(node):
    host = AmdHost(node.host_root, count=2)
    devices = serve(node, 2)
    assert list(devices) == ["gpu-0-128", "gpu-8-136"], "the 14 stale render nodes are not offered"
    sizes = {"memory": "196592Mi", "computeUnits": "304", "simdUnits": "1216"}
    assert capacities(devices["gpu-8-136"]) == sizes
    assert devices["gpu-8-136"]["attributes"]["driverVersion"] == {"version": "6.12.12"}
    expected = {
        "type": "amdgpu",
        "deviceID": "0x74a1",
        "pciAddr": "0000:15:00.0",
        "productName": "AMD_Instinct_MI300X_OAM",
        "family": "AI",
        "gfxTarget": "gfx942",
        "partitionProfile": "spx_nps1",
        "memoryPartition": "nps1",
        "cardIndex": 8,
        "renderIndex": 136,
        "numaNode": 0,
        "xgmiHive": "f1be000000000001",
        "resource.kubernetes.io/pciBusID": "0000:15:00.0",
        "resource.kubernetes.io/pcieRoot": "pci0000:14",
    }
    assert node.attributes("gpu-8-136", AMD).items() >= expected.items()

    def config(kind):
        return [opaque({"apiVersion": "gpu.resource.amd.com/v1alpha1", "kind": kind}, AMD)]

    kubelet = node.kubelet(AMD)
    with pytest.raises(Refused, match="VfioDeviceConfig"):
        kubelet.prepare(claim(node, "gpu-8-136", config=config("VfioDeviceConfig")))
    held = kubelet.prepare(claim(node, "gpu-8-136", config=config("GpuConfig")))
    modes = {path: one["fileMode"] for path, one in node.container(held).nodes.items()}
    assert modes == dict.fromkeys(host.nodes(1), 0o666)


def test_the_kernels_own_driver_and_another_drivers_device_in_the_claim(node):
    host = AmdHost(node.host_root, "mi210", 1, driver_version=None)
    serve(node, 1)
    attributes = node.attributes("gpu-0-128", AMD)
    assert (attributes["driverVersion"], attributes["gfxTarget"]) == ("0.0.0", "gfx90a")
    assert "partitionProfile" not in attributes
    nic = {"device": "nic-0", "request": "nic", "driver": "nic.example.com"}
    assert nodes_of(node, claim(node, "gpu-0-128", nic)) == host.nodes(0)


@pytest.mark.parametrize("separator", ["_", "."])
def test_partitions_are_found_under_either_name_and_joined_by_address(node, separator):
    host = AmdHost(node.host_root, count=2, mode="DPX", xcp_separator=separator)
    devices = serve(node, 4)
    parents = {name: node.attributes(name, AMD)["parentPciAddr"] for name in devices}
    assert parents == {host.name(g, p): host.address(g) for g in (0, 1) for p in (0, 1)}
    ids = [node.attributes(name, AMD)["parentDeviceID"] for name in devices]
    assert ids == [str(host.gpus[position].unique_id) for position in (0, 0, 1, 1)]
    sizes = {"memory": "98296Mi", "computeUnits": "152", "simdUnits": "608"}
    assert capacities(devices["gpu-9-137"]) == sizes
    assert node.attributes("gpu-9-137", AMD)["type"] == "amdgpu-partition"
    assert nodes_of(node, claim(node, "gpu-9-137")) == host.nodes(1, 1)


def test_63_partitions_of_64_are_offered_and_the_doctor_says_why(node):
    (node.host_root / "dev/dri").mkdir(parents=True)
    (node.host_root / "dev/dri/card0").touch()
    host = AmdHost(node.host_root, mode="CPX", drm_limit=64)
    assert "gpu-63-190" in serve(node, 63)
    assert node.taints(AMD) == {}
    findings = doctor(node)
    assert f"warning: the GPU {host.address(7)} has only 7 of its 8 partitions" in findings
    assert "64 DRM devices" in findings


@pytest.mark.concurrency
def test_an_operators_switch_is_followed_and_taints_only_what_was_held(node):
    host = AmdHost(node.host_root, "mi308x", 2)
    serve(node, 2)
    host.set_mode(0, "CPX")
    assert set(node.wait_for_devices(5, AMD)) == {*(host.name(0, i) for i in range(4)), "gpu-8-136"}
    assert (node.taints(AMD), node.attributes("gpu-0-128", AMD)["computePartition"]) == ({}, "cpx")
    assert "several sizes: cpx_nps1, spx_nps1" in doctor(node)
    held = claim(node, "gpu-3-131")
    assert nodes_of(node, held) == host.nodes(0, 3)
    host.set_mode(0, "SPX")
    node.wait_for_taints(tainted(["gpu-3-131"], "unhealthy"), AMD)
    node.kubelet(AMD).unprepare(held)
    host.set_mode(1, "DPX")
    wait_until_equal(lambda: set(node.devices(AMD)), {"gpu-0-128", "gpu-8-136", "gpu-9-137"})


def test_partitions_that_kfd_shows_late_or_drops_have_not_failed(node):
    host = AmdHost(node.host_root, count=1, mode="QPX")
    host.drop_kfd_nodes(0, 2, 3)
    serve(node, 2)
    host.restore(0)
    node.wait_for_devices(4, AMD)
    host.drop_kfd_nodes(0, 1, 3)
    node.wait_for_taints(tainted(["gpu-1-129", "gpu-3-131"], "unknown"), AMD)
    host.restore(0)
    node.wait_for_taints({}, AMD)
    assert "vanished" not in node.agent.log


def test_a_cordon_and_an_excluded_address_outlast_a_switch(lone_node):
    def wait_for_offered(*devices):
        names = {host.name(*device) for device in devices}
        wait_until_equal(
            lambda: {one for one in lone_node.cdi_names("amd.com/gpu") if "gpu-" in one}, names
        )

    host = AmdHost(lone_node.host_root, count=3)
    lone_node.config["mode"] = "standalone"
    start(lone_node, exclude=[host.address(1)]).wait_until_ready()
    lone_node.command("devices", "cordon", host.name(0))
    wait_for_offered((2, 0))
    for position in range(3):
        host.set_mode(position, "DPX")
    wait_for_offered((2, 0), (2, 1))
    lone_node.command("devices", "uncordon", host.name(0, 1))
    wait_for_offered((0, 0), (0, 1), (2, 0), (2, 1))


def test_a_missing_partition_keeps_its_number(lone_node):
    host = AmdHost(lone_node.host_root, count=2, mode="QPX")
    host.drop_kfd_nodes(0, 1)
    lone_node.config["mode"] = "standalone"
    start(lone_node).wait_until_ready()
    assert set(lone_node.resolve(["amd.com/gpu=3"]).nodes) == host.nodes(0, 3)
    assert set(lone_node.resolve(["amd.com/gpu=4"]).nodes) == host.nodes(1, 0)


def test_a_virtual_function_with_one_partition_lacks_none(lone_node):
    host = AmdHost(lone_node.host_root, "mi300x-vf", 2, mode="CPX")
    for position in (0, 1):
        host.drop_kfd_nodes(position, *range(1, 8))
    lone_node.config["mode"] = "standalone"
    start(lone_node).wait_until_ready()
    assert set(lone_node.resolve(["amd.com/gpu=1"]).nodes) == host.nodes(1)
    assert "warning" not in doctor(lone_node)


def test_an_error_from_a_long_absence_is_of_unknown_age(node):
    host = AmdHost(node.host_root, count=2)
    serve(node, 2)
    node.agent.stop()
    (file,) = node.state_dir.rglob("errors.tsv")
    rows = [line.split("\t") for line in file.read_text().splitlines()]
    for row in rows:
        if host.unique_id(0) in row[0]:
            row[3] = str(int(row[3]) - 601)
    file.write_text("".join("\t".join(row) + "\n" for row in rows))
    for position in (0, 1):
        host.count_errors(position, ue=1)
    node.start()
    wait_until_equal(
        lambda: {name for name, taint in node.taints(AMD).items() if "unhealthy" in taint},
        {host.name(1)},
    )


def test_a_gpu_that_can_be_neither_read_nor_recalled_names_the_way_out(node):
    host = AmdHost(node.host_root, count=2)
    serve(node, 2)
    node.agent.stop()
    (file,) = node.state_dir.rglob("gpus.json")
    file.write_text("{")
    host.drop_kfd_nodes(1, 0)
    node.start().wait_for_log(f"delete {file.with_name('slots.tsv')} and restart the agent")
    file.with_name("slots.tsv").unlink()
    node.restart()
    node.wait_for_taints(tainted([host.name(1)], "unhealthy"), AMD)


def test_a_device_plugin_offers_64_partitions_and_follows_a_switch(lone_node, manager):
    host = AmdHost(lone_node.host_root, mode="CPX")
    start(lone_node)
    plugin = manager.next_plugin()
    assert plugin.request.resource_name == "amd.com/gpu"
    assert list(plugin.health().values()) == ["Healthy"] * 64
    free = [host.name(0, 6), host.name(0, 7), *(host.name(5, i) for i in (1, 4, 6))]
    assert plugin.prefer(3, free) == sorted(free[2:])
    answer = plugin.allocate(host.name(1, 2), pod="pod-1")
    plugin.start(host.name(1, 2))
    nodes = lone_node.resolve([one.name for one in answer.cdi_devices]).nodes
    assert {path: one["fileMode"] for path, one in nodes.items()} == dict.fromkeys(
        host.nodes(1, 2), 0o666
    )
    host.set_mode(7, "SPX")
    wait_until_equal(lambda: list(plugin.health().values()), ["Healthy"] * 57)
    everything = list(plugin.health())
    assert plugin.prefer(1, everything) == [host.name(7)], "the GPU with the fewest partitions"


def test_a_device_plugin_keeps_to_a_hive_and_can_do_without_cdi(lone_node, manager):
    host = AmdHost(lone_node.host_root, "mi210")
    for position in range(8):
        host.write(f"{host.pci_dir(position)}/numa_node", 0)
    start(lone_node, resource_naming="mixed", open_to_all_users=False)
    plugin, names = manager.next_plugin(), [host.name(position) for position in range(8)]
    assert plugin.request.resource_name == "amd.com/gpu", "it cannot be split"
    assert plugin.prefer(3, names[2:]) == names[4:7]
    assert {one.host_path for one in plugin.allocate(names[5]).devices} == host.nodes(5)


def test_mixed_names_give_each_profile_a_resource(lone_node, manager):
    AmdHost(lone_node.host_root, count=2, mode="CPX", memory_mode="NPS4").set_mode(1, "QPX")
    start(lone_node, resource_naming="mixed")
    plugins = [manager.next_plugin() for _ in range(2)]
    offered = {one.request.resource_name: len(one.health()) for one in plugins}
    assert offered == {"amd.com/cpx_nps4": 8, "amd.com/qpx_nps4": 4}


def test_the_backend_yields_to_amds_gpu_plugin_but_not_to_its_nics(lone_node, manager):
    def register(resource):
        checkpoint = {"Data": {"RegisteredDevices": {resource: ["0000:05:00.0"]}}}
        (manager.directory / "kubelet_internal_checkpoint").write_text(json.dumps(checkpoint))

    AmdHost(lone_node.host_root, count=1)
    for resource in ("amd.com/gpu", "amd.com/gpu_vf", "amd.com/cpx_nps4"):
        register(resource)
        start(lone_node, enabled=True).wait_for_log(f"amd is idle, because .* offers {resource},")
        lone_node.agent.stop()
    register("amd.com/nic")
    start(lone_node)
    assert manager.next_plugin().health() == {"gpu-0-128": "Healthy"}


def test_identity_outlasts_renumbering_and_a_restart_during_a_reset(node, plug):
    driver = plug(count=2, mode="DPX")
    host = driver.host
    serve(node, 4, driver)
    held = claim(node, "gpu-1-129")
    assert nodes_of(node, held) == host.nodes(0, 1)
    node.agent.stop()
    host.renumber({0: 1, 1: 0})
    node.reboot()
    node.start(**driver.environment)
    wait_until_equal(lambda: node.attributes("gpu-1-129", AMD)["renderIndex"], 137)
    assert nodes_of(node, held) == {"/dev/kfd", "/dev/dri/card9", "/dev/dri/renderD137"}

    before = node.devices(AMD)
    node.config["on_unhealthy"] = "evict"
    node.agent.stop()
    host.begin_reset(0)
    node.start(**driver.environment)
    node.wait_for_taints(tainted(["gpu-0-128", "gpu-1-129"], "degraded"), AMD)
    wait_for_reason(node, "gpu-1-129", "resetting")
    assert node.attributes("gpu-1-129", AMD)["partitionProfile"] == "dpx_nps1"
    host.restore(0)
    wait_until_equal(lambda: node.devices(AMD), before)


def test_a_gpu_that_the_device_cgroup_hides_has_not_failed(node, plug):
    driver = plug(count=3, mode="DPX")
    host = driver.host
    node.config["on_unhealthy"] = "evict"
    host.confine(2)
    before = serve(node, 4, driver)
    node.agent.wait_for_log(f"{host.address(2)} is not offered: .*DeviceAllow=char-drm rw")
    held = claim(node, "gpu-1-129")
    nodes_of(node, held)

    host.confine(0)
    host.confine(1, allowed=1)
    restart(node, driver)
    node.wait_for_taints(tainted(before, "unknown"), AMD)
    wait_for_reason(node, "gpu-9-137", "device cgroup")
    assert nodes_of(node, held) == host.nodes(0, 1), "a container can still restart"
    # This doctor is not confined, as one that is run from a shell.
    findings = doctor(node)
    assert f"failed: the topology of the GPUs {host.address(0)}, {host.address(1)}" in findings
    assert "EPERM" in findings
    for position in range(3):
        host.restore(position)
    node.wait_for_devices(6, AMD)
    node.wait_for_taints({}, AMD)
    assert "failed" not in doctor(node)


@pytest.mark.concurrency
def test_faults_taint_all_of_a_gpus_partitions_and_clear_themselves(node):
    host = AmdHost(node.host_root, count=6, mode="DPX")
    host.count_errors(5, ue=3)
    before = serve(node, 12)
    host.count_errors(5, ue=3, ce=900, de=1)
    host.set_bad_pages(5, "RRP")
    host.count_errors(0, "gfx", ue=1)
    host.count_bus_errors(1, 1)
    host.unbind(2)
    host.lose(3)
    host.set_bad_pages(4, "RF")

    def faults():
        return {name: taint for name, taint in node.taints(AMD).items() if "None" not in taint}

    def names(*positions):
        return [host.name(position, partition) for position in positions for partition in (0, 1)]

    expected = tainted(names(0, 1, 2, 3), "unhealthy") | tainted(names(4), "degraded")
    wait_until_equal(faults, expected)
    node.restart().wait_until_ready()
    for position, words in enumerate(["block gfx", "PCIe", "load amdgpu", "vanished", "retired"]):
        wait_for_reason(node, host.name(position, 1), words)
    notices = "polydra_device_notice_info"
    wait_until_equal(lambda: len(node.agent.metric(notices, device=host.name(5))), 2)

    # The errors stay in the counts of the first two, and only grow old.
    for position in (2, 3, 4):
        host.restore(position)
    wait_until_equal(faults, tainted(names(0, 1), "unhealthy"))
    node.config["backends"]["amd"]["error_seconds"] = 1
    node.restart()
    wait_until_equal(faults, {})
    assert set(node.devices(AMD)) == set(before)


@pytest.mark.concurrency
def test_modes_are_switched_on_demand_and_never_under_a_holder(node, plug):
    driver = plug(count=2)
    host = driver.host
    devices = serve(node, 30, driver, partition_on_demand=True)
    sizes = {"memory": "24574Mi", "computeUnits": "38", "simdUnits": "152"}
    assert capacities(devices["gpu-0-128-cpx-5"]) == sizes
    static = {name for name, one in devices.items() if "cardIndex" in one["attributes"]}
    assert static == {"gpu-0-128", "gpu-8-136"}, "the class of the limit amd.com/gpu goes by this"
    kubelet = node.kubelet(AMD)
    first, second = claim(node, "gpu-0-128-cpx-5"), claim(node, "gpu-0-128-cpx-0")
    assert (nodes_of(node, first), nodes_of(node, second)) == (host.nodes(0, 5), host.nodes(0, 0))
    for other in ("gpu-0-128", "gpu-0-128-dpx-0", "gpu-0-128-qpx-3"):
        assert not kubelet.can_prepare(claim(node, other))
    kubelet.unprepare(first)
    assert driver.writes == [(0, "CPX")]
    restart(node, driver)
    assert node.devices(AMD) == devices, "a switch changes nothing that is published"

    kubelet = node.kubelet(AMD)
    host.set_mode(0, "DPX")
    with pytest.raises(Refused, match="would disturb another claim"):
        kubelet.prepare(claim(node, "gpu-0-128-cpx-1"))
    host.set_mode(0, "CPX")
    kubelet.unprepare(second)
    assert driver.writes == [(0, "CPX"), (0, "SPX")]

    driver.busy.add(1)
    half = claim(node, "gpu-8-136-dpx-1")
    with pytest.raises(Refused, match=r"busy; a process has /dev/kfd open"):
        kubelet.prepare(half)
    driver.busy.clear()
    assert nodes_of(node, half) == host.nodes(1, 1)
    driver.busy.add(1)
    kubelet.unprepare(half)
    driver.busy.clear()
    assert host.gpus[1].mode == "DPX"
    assert nodes_of(node, claim(node, "gpu-8-136")) == host.nodes(1)
    assert host.gpus[1].mode == "SPX"


@pytest.mark.parametrize(
    ("machine", "words"),
    [({"memory_mode": "NPS4"}, "not NPS1"), ({"model": "mi300x-vf"}, "virtual function")],
    ids=["nps4", "vf"],
)
def test_a_gpu_that_cannot_be_switched_is_offered_as_it_is(node, machine, words):
    AmdHost(node.host_root, count=1, mode="QPX", **machine)
    assert "gpu-3-131" in serve(node, 4, partition_on_demand=True)
    node.agent.wait_for_log(f"not partitioned on demand: .*{words}")


def test_a_gpu_is_shared(node):
    def share():
        amounts = {"shares": "1", "memory": "98296Mi", "computeUnits": "152", "simdUnits": "608"}
        result = {"device": "gpu-0-128", "shareID": str(uuid.uuid4()), "consumedCapacity": amounts}
        return claim(node, result)

    host = AmdHost(node.host_root, count=1)
    memory = serve(node, 1, shares=2)["gpu-0-128"]["capacity"]["memory"]
    assert memory["requestPolicy"]["default"] == "98296Mi"
    assert nodes_of(node, share()) == nodes_of(node, share()) == host.nodes(0)
    assert not node.kubelet(AMD).can_prepare(share())


@pytest.mark.parametrize("on_demand", [False, True])
def test_the_claims_of_amds_driver_are_taken_over(node, plug, on_demand):
    driver = plug(count=1, mode="DPX")
    old, kind = claim(node, "gpu-1-129"), f"k8s.{AMD}/gpu"
    answer = {
        "request_names": ["chips"],
        "pool_name": node.name,
        "device_name": "gpu-1-129",
        "cdi_device_ids": [f"{kind}=common", f"{kind}={old.uid}-gpu-1-129"],
    }
    checkpoint = node.kubelet_dir / "plugins" / AMD / "checkpoint.json"
    checkpoint.parent.mkdir(parents=True)
    prepared = {old.uid: [{**answer, "ContainerEdits": {}}]}
    checkpoint.write_text(json.dumps({"checksum": 1, "v1": {"preparedClaims": prepared}}))
    node.cdi_dir.mkdir()
    for suffix in ("common", old.uid):
        (node.cdi_dir / f"k8s.{AMD}-gpu_{suffix}.yaml").write_text(f"kind: {kind}\n")
    node.write_kubelet_state({old: [dra.Device(**answer)]}, AMD)

    start(node, driver, partition_on_demand=on_demand).wait_for_log("adopted claim")
    wait_for(lambda: f"{old.uid}-gpu-1-129" in node.cdi_names(kind), "the claim's spec")
    assert set(node.resolve(answer["cdi_device_ids"][1:]).nodes) == driver.host.nodes(0, 1)
    kubelet = node.kubelet(AMD)
    rival = claim(node, "gpu-0-128-cpx-0" if on_demand else "gpu-1-129")
    assert not kubelet.can_prepare(rival)
    assert driver.writes == []
    kubelet.unprepare(old)
    assert not list(node.cdi_dir.glob("k8s.*"))
    assert kubelet.can_prepare(rival)


def test_standalone_names_are_those_of_amds_toolkit_and_do_not_shift(lone_node):
    def nodes(name):
        return set(lone_node.resolve([f"amd.com/gpu={name}"]).nodes)

    host = AmdHost(lone_node.host_root, count=3)
    host.set_mode(0, "DPX")
    lone_node.config["mode"] = "standalone"
    start(lone_node).wait_until_ready()
    expected = [host.nodes(0, 0), host.nodes(0, 1), host.nodes(1), host.nodes(2)]
    assert [nodes(number) for number in range(4)] == expected
    assert nodes("all") == set().union(*expected)
    host.lose(1)
    wait_for(lambda: "2" not in lone_node.cdi_names("amd.com/gpu"), "the lost GPU's name to go")
    assert nodes(3) == host.nodes(2)


def watch_opens(paths):
    """Returns a descriptor that can be read once one of the files has been opened."""
    libc, in_open = ctypes.CDLL(None), 0x20
    descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    assert [
        path for path in paths if libc.inotify_add_watch(descriptor, bytes(path), in_open) < 0
    ] == []
    return os.fdopen(descriptor, "rb", buffering=0)


def test_readings_and_labels_come_from_no_file_that_reading_would_change(lone_node, plug):
    node, driver = lone_node, plug(count=1, mode="DPX")
    host, older = driver.host, AmdHost(node.host_root, "mi210", 1)
    # One KFD has the nodes of both.
    shutil.move(older.path(older.kfd_dir(0)), older.path(older.kfd_dir(0)).with_name("20"))
    host.restore(0)
    host.count_errors(0, ue=1, ce=5, de=2)
    host.count_errors(0, "gfx", ce=4)
    host.set_bad_pages(0, "RRRP")
    older.count_errors(0, ce=7)
    harmful = [*node.host_root.rglob("xgmi_error"), *node.host_root.rglob("amdgpu_gpu_recover")]
    assert len(harmful) == 4
    features = node.host_root / "etc/kubernetes/node-feature-discovery/features.d"
    features.mkdir(parents=True)
    node.config.update(mode="standalone", metrics={"interval_seconds": 1})

    def readings(device):
        found = {}
        for line in node.agent.probe("/metrics")[1].splitlines():
            name, _, rest = line.removeprefix("polydra_device_").partition("{")
            if f'device="{device}"' in rest:
                part = rest.partition('part="')[2].partition('"')[0]
                found[f"{name} {part}".strip()] = float(rest.split()[-1])
        return found

    harmless = [host.path(f"{host.pci_dir(0)}/gpu_busy_percent")]
    with watch_opens(harmful) as harm, watch_opens(harmless) as control:
        start(node, driver)
        wait_for(lambda: "alive" in readings("gpu-0-128"), "readings")
        assert "KFD shows 2 GPUs" in doctor(node)
        assert (harm.read(4096), bool(control.read(4096))) == (None, True)
    first = {
        "alive": 1,
        "temperature_celsius": 46,
        "temperature_celsius junction": 46,
        "temperature_celsius memory": 39,
        "temperature_limit_celsius": 100,
        "power_watts": 141,
        "power_limit_watts": 750,
        "utilization_ratio": 0.35,
        "engine_utilization_ratio memory": 0.12,
        "memory_used_bytes": MIB,
        "memory_total_bytes": 98296 * MIB,
        "ecc_errors_total correctable": 9,
        "ecc_errors_total uncorrectable": 1,
        "ecc_errors_total deferred": 2,
        "bad_pages retired": 3,
        "bad_pages pending": 1,
        "bad_pages failed": 0,
    }
    assert readings("gpu-0-128").items() >= first.items()
    second = {name: value for name, value in readings("gpu-1-129").items() if name in first}
    assert second == {"alive": 1, "memory_used_bytes": 2 * MIB, "memory_total_bytes": 98296 * MIB}
    whole = {
        "temperature_celsius edge": 37,
        "power_watts": 42,
        "memory_used_bytes": 284 * MIB,
        "ecc_errors_total correctable": 7,
    }
    assert readings(older.name(0)).items() >= whole.items()

    wait_for((features / "polydra-amd").exists, "labels")
    assert set((features / "polydra-amd").read_text().splitlines()) >= {
        "amd.com/gpu.family=AI",
        "beta.amd.com/gpu.family=AI",
        "beta.amd.com/gpu.family.AI=3",
        "amd.com/gpu.device-id.74a1=2",
        "amd.com/gpu.product-name.AMD_Instinct_MI210=1",
        "amd.com/gpu.vram.64G=1",
        "amd.com/gpu.vram.96G=2",
        "amd.com/gpu.cu-count.152=2",
        "amd.com/gpu.simd-count.416=1",
        "amd.com/gpu.driver-version=6.12.12",
        "amd.com/gpu.compute-memory-partition=dpx_nps1",
        "amd.com/gpu.compute-partitioning-supported=true",
        "amd.com/gpu.memory-partitioning-supported=true",
    }
    host.begin_reset(0)
    wait_until_equal(
        lambda: {k: v for k, v in readings("gpu-0-128").items() if k in first}, {"alive": 0}
    )


def test_a_bad_setting_is_refused_by_name(lone_node):
    lone_node.config["mode"] = "standalone"
    start(lone_node, resource_naming="both").wait_for_log('"both"; it must be single or mixed')


def check_backend(root, library, *flags, **environment):
    usual = "--host-root=host", "--state-dir=state", "--prepare", "-o", "json"
    findings = Findings(
        polydra("backend", "check", library, *usual, *flags, cwd=root, **environment)
    )
    assert findings.checks("failed", "warning") == set()
    return findings.checks("ok")


def test_the_backend_conforms_with_partitions_on_demand(root, request):
    driver = AmdDriver(AmdHost(root / "host", "mi308x", 1), root / "amd.sock")
    request.addfinalizer(driver.close)
    flags = "--amd-partition-on-demand=true", "--amd-shares=2"
    passed = check_backend(root, BACKENDS / "amd.so", *flags, **driver.environment)
    assert passed >= {"on-demand", "counters", "prepare", "prepare-shares", "prepare-pairs"}


def test_the_backend_builds_from_the_installed_sdk_alone(root):
    def cmake(*arguments):
        subprocess.run(["cmake", *map(str, arguments)], cwd=root, check=True)

    cmake("-S", SOURCE / "sdk", "-B", "sdk", "-G", "Ninja")
    cmake("--install", "sdk", "--prefix", root / "prefix")
    # A copy, so that no path can lead to the rest of the tree.
    shutil.copytree(SOURCE / "backends/amd", root / "source")
    flags = "-DCMAKE_CXX_FLAGS=-O0", "-DCMAKE_UNITY_BUILD=ON", f"-DCMAKE_PREFIX_PATH={root}/prefix"
    cmake("-S", "source", "-B", "build", "-G", "Ninja", *flags)
    cmake("--build", "build")
    cmake("--install", "build", "--prefix", root / "prefix")
    AmdHost(root / "host", count=2, mode="DPX")
    assert {"exports", "devices", "prepare"} <= check_backend(
        root, "prefix/lib/dra-backends/amd.so"
    )
