"""Recorded runs of NVIDIA's DRA driver, nvidia-ctk and GPU feature discovery, on its mock."""

from pathlib import Path

import pytest
from harness.kubelet import Refused
from harness.nvidia_host import NVIDIA, RUNS, NvidiaHost
from harness.nvidia_node import NvidiaNode
from harness.waiting import wait_for, wait_until_equal

SETTINGS = {
    "--consumable-shares=4": {"shares": 4},
    "--consumable-shares=memory": {"consumable_shares": "memory"},
    "--consumable-shares=unlimited": {"consumable_shares": "unlimited"},
    "--feature-gates=DynamicMIG=true": {"mig_on_demand": True},
    "--mig-strategy=mixed": {"mig_strategy": "mixed"},
    "--mig-strategy=single": {"mig_strategy": "single"},
}
ADDED_ATTRIBUTES = {"firmwareVersion", "nvlinkGroup", "nvlinkClique", "polydra.dev/device"}
# What these record is a defect or a missing feature, and other tests have the right outcome.
NOT_COPIED = ("no-uvm-nodes", "no-gpu-node", "time-slicing-gate-off", "one-gpu-lost-at-start")


def runs_of(program, *excepted):
    names = [name for name, run in RUNS.items() if run["program"] == program]
    return [name for name in names if name not in excepted]


def settings_of(run):
    return {k: v for flag in run.get("flags", []) for k, v in SETTINGS.get(flag, {}).items()}


def assert_same_edits(container, edits):
    """Where the vendor's hook makes a link, the container has a mount of that name."""
    nodes = [node for one in edits for node in one.get("deviceNodes", [])]
    assert {path for path in container.nodes if "/by-path/" not in path} == {
        node["path"] for node in nodes
    }
    for node in nodes:
        ours = container.nodes[node["path"]]
        assert ours.get("hostPath", ours["path"]) == node["hostPath"]
        assert ours["fileMode"] == (0o444 if "type" in node else 0o666)
        if "type" in node:
            assert (ours["major"], ours["minor"]) == (node["major"], node["minor"])
    mounts = {one["containerPath"]: one for one in edits[0]["mounts"]}
    assert mounts.items() <= container.mounts.items()
    hooks = [hook for one in edits for hook in one.get("hooks", [])]
    links = {word.partition("::")[2] for hook in hooks for word in hook["args"] if "::" in word}
    by_path = {Path(link).name for link in links if "/by-path/" in link}
    assert {Path(path).name for path in container.nodes if "/by-path/" in path} == by_path
    aliases = {link for link in links if "/by-path/" not in link}
    assert aliases <= set(container.mounts)
    # A library also gets its SONAME where the machine has no such link, and OpenCL is newer.
    assert {Path(path).name for path in set(container.mounts) - aliases - set(mounts)} <= {
        "libvdpau_nvidia.so.1",
        "libnvidia-egl-gbm.so.1",
        "nvidia.icd",
    }
    assert dict(one.split("=") for one in edits[0]["env"]).items() <= container.env.items()


def replay(gpus, recorded):
    claim = gpus.claim(*recorded["devices"], config=recorded.get("config"))
    if "error" in recorded:
        with pytest.raises(Refused, match="Forever|MPS, which only|unknown parameter"):
            gpus.kubelet.prepare(claim)
        return
    container = gpus.container(claim)
    if spec := recorded.get("spec"):
        assert_same_edits(container, [one["containerEdits"] for one in (spec, *spec["devices"])])
    calls = gpus.host.take_changes()
    assert calls == recorded.get("prepare_calls", []) or "plugin_died" in recorded
    gpus.kubelet.unprepare(claim)
    # A time slice that is the default already is not set again.
    undoes = any("--set-timeslice 0" not in call for call in calls[-1:])
    assert gpus.host.take_changes() == (recorded["unprepare_calls"] if undoes else [])


@pytest.mark.parametrize("name", runs_of("gpu-kubelet-plugin", *NOT_COPIED))
def test_the_dra_drivers_devices_and_claims_are_reproduced(node, name):
    run, gpus = RUNS[name], NvidiaNode(node, name, None)
    expected = {one["name"]: one for part in run["expect"]["slices"] for one in part["devices"]}
    if name == "mig-dynamic-a100":
        # The vendor's driver destroyed this operator's instance when it started.
        gpus.host.update(0, instances=[])
    gpus.start(len(expected), **settings_of(run))
    if event := run.get("event"):
        gpus.host.raise_xid(event["gpu"], event["xid"])
        node.agent.wait_for_log(f"gpu-1: Xid {event['xid']}")
        gpus.wait_for_taints({"gpu-1": "unhealthy"} if event["xid"] == 48 else {})

    for device, ours in node.devices(NVIDIA).items():
        theirs = expected[device]
        attributes = {k: v for k, v in ours["attributes"].items() if k not in ADDED_ATTRIBUTES}
        assert attributes == theirs["attributes"]
        for field in ("capacity", "allowMultipleAllocations"):
            assert ours.get(field) == theirs.get(field)
        consumed = [one.get("consumesCounters", []) for one in (ours, theirs)]
        for our_set, their_set in zip(*consumed, strict=True):
            assert our_set["counterSet"] == their_set["counterSet"]
            assert our_set["counters"].items() <= their_set["counters"].items()
            assert all(
                key in our_set["counters"] for key in their_set["counters"] if "slice" in key
            )
    for recorded in run["expect"].get("claims", []):
        replay(gpus, recorded)


@pytest.mark.parametrize("name", runs_of("nvidia-ctk cdi generate"))
def test_the_toolkits_spec_is_reproduced(lone_node, name):
    spec = RUNS[name]["expect"]["spec"]
    lone_node.config["mode"] = "standalone"
    NvidiaNode(lone_node, name, None).start()
    names = wait_for(lambda: lone_node.cdi_names(spec["kind"]))
    assert {one for one in names if not one.startswith("gpu-")} == {
        device["name"] for device in spec["devices"]
    }
    for device in spec["devices"]:
        for one in device["containerEdits"]["deviceNodes"]:
            # The toolkit reads these from the machine, and we from the kernel.
            one.update({"type": "c"} if "nvidia-caps" in one["path"] else {})
        container = lone_node.resolve([f"{spec['kind']}={device['name']}"])
        assert_same_edits(container, [spec["containerEdits"], device["containerEdits"]])


@pytest.mark.parametrize("name", runs_of("gpu-feature-discovery"))
def test_the_labels_are_reproduced(lone_node, name):
    NvidiaHost(lone_node.host_root, name)
    features = lone_node.root / "features"
    features.mkdir()
    lone_node.config.update(mode="standalone", labels={"feature_dir": str(features)})
    lone_node.install("nvidia", **settings_of(RUNS[name]))
    lone_node.start()

    def labels():
        lines = [line for file in features.glob("polydra-*") for line in file.read_text().split()]
        return dict(line.split("=") for line in lines if line.startswith("nvidia.com/"))

    wait_until_equal(labels, RUNS[name]["expect"]["labels"])
