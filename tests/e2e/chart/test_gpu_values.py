"""What the chart renders for the NVIDIA and AMD backends. These need no cluster."""

import shutil
import tomllib

import pytest
from harness.chart import CHART, Rendered, objects_in, released_chart, run

ON = {"enabled": True}
PLUGINS = "/var/lib/kubelet/plugins"


def gpu_classes(rendered):
    found = {one["metadata"]["name"]: one["spec"] for one in rendered.all("DeviceClass")}
    return {
        name: spec.get("extendedResourceName")
        for name, spec in found.items()
        if name.startswith(("gpu.", "mig.", "static."))
    }


def gained_writes(rendered):
    return rendered.host_paths(writable=True) - Rendered().host_paths(writable=True)


def test_both_are_off_also_with_the_first_releases_values(root):
    """--reuse-values puts them in the place of this chart's."""
    chart = shutil.copytree(CHART, root / "today")
    shutil.copy(released_chart(root) / "values.yaml", chart)
    for source in (CHART, chart):
        objects = objects_in(run("helm", "template", source))
        (pod,) = (one["spec"]["template"] for one in objects if one["kind"] == "DaemonSet")
        backends = tomllib.loads(pod["metadata"]["annotations"]["polydra.dev/config"])["backends"]
        assert backends["nvidia"] == backends["amd"] == {"enabled": False}
        (agent,) = pod["spec"]["containers"]
        assert "privileged" not in agent["securityContext"]
        assert "/host" not in [mount["mountPath"] for mount in agent["volumeMounts"]]
        assert "gpu." not in str([one for one in objects if one["kind"] == "DeviceClass"])


def test_settings_alone_ask_for_nothing():
    rendered = Rendered(
        backends={"nvidia": {"hook_dir": "/h"}, "amd": {"partition_on_demand": True}}
    )
    assert rendered.pod == Rendered().pod


def test_nvidia_gets_the_nodes_root_and_its_classes():
    rendered = Rendered(
        backends={"nvidia": {**ON, "hook_dir": "/opt/hook/"}},
        openshift={"securityContextConstraints": True},
    )
    assert rendered.agent["securityContext"]["privileged"]
    assert rendered.all("SecurityContextConstraints")[0]["allowPrivilegedContainer"]
    mounts = {mount.pop("mountPath"): mount for mount in rendered.agent["volumeMounts"]}
    assert mounts["/host"] == {
        "name": "node-root",
        "readOnly": True,
        "mountPropagation": "HostToContainer",
    }
    assert "/" in rendered.host_paths(writable=False)
    assert gained_writes(rendered) == {"/dev", "/opt/hook"}
    assert "/opt/hook" in mounts
    # The runtime could not make that mount point in a read-only root.
    assert "/host/etc/tpu" not in mounts
    assert gpu_classes(rendered) == {"gpu.nvidia.com": "nvidia.com/gpu", "mig.nvidia.com": None}


def test_a_device_plugin_has_a_place_for_nvidias_hook_if_the_state_is_noexec():
    rendered = Rendered(mode="device-plugin", backends={"nvidia": ON})
    assert rendered.config["kubernetes"]["plugins_dir"] == PLUGINS
    assert PLUGINS in rendered.host_paths(writable=True)


@pytest.mark.parametrize(("on_demand", "written"), [(False, set()), (True, {"/sys"})])
def test_amd_writes_to_sysfs_only_to_switch_partitions(on_demand, written):
    rendered = Rendered(backends={"amd": {**ON, "partition_on_demand": on_demand}})
    assert rendered.agent["securityContext"]["privileged"]
    assert gained_writes(rendered) == written
    assert "/" not in rendered.host_paths(writable=False)
    assert gpu_classes(rendered) == {"gpu.amd.com": None, "static.gpu.amd.com": "amd.com/gpu"}


def test_the_vendors_device_plugin_is_seen_wherever_the_kubelets_root_is():
    rendered = Rendered(backends={"amd": ON}, hostPaths={"kubelet": "/data/kubelet"})
    directory = rendered.config["kubernetes"]["device_plugins_dir"]
    assert directory == "/var/lib/kubelet/device-plugins"
    assert directory in rendered.host_paths(writable=False)


def test_another_driver_name_leaves_both_of_the_vendors_classes_alone():
    rendered = Rendered(backends={"nvidia": {**ON, "driver_name": "gpu.example.com"}})
    assert set(gpu_classes(rendered)) == {"gpu.example.com", "mig.gpu.example.com"}


@pytest.mark.parametrize(("image", "settings"), [("nvidia", {}), ("nvidia", ON), ("own", {"a": 1})])
def test_a_backend_of_ones_own_keeps_the_name(image, settings):
    rendered = Rendered(
        backendImages=[{"name": image, "image": "own:1"}],
        backends={"nvidia": settings},
        hardened=ON,
    )
    assert rendered.config["backends"].get("nvidia", {}) == settings
    assert rendered.config["backends"]["amd"] == {"enabled": False}
    assert "privileged" not in rendered.agent["securityContext"]
    assert gpu_classes(rendered) == {}
