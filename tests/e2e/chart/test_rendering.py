"""What the chart makes of its values. These need no cluster."""

import re
import tomllib

import pytest
import yaml
from harness.build import BACKENDS, POLYDRA, SOURCE
from harness.chart import CHART, CommandError, Rendered, permissions_in, run
from harness.controller import run_controller_command

EXAMPLES = SOURCE / "packaging/examples"
NO_TPU = {"tpu": {"enabled": False}}
FEATURES = "/etc/kubernetes/node-feature-discovery/features.d"
ALWAYS_WRITTEN = {
    FEATURES,
    "/dev/hugepages-1G",
    "/var/lib/kubelet/plugins",
    "/var/lib/kubelet/plugins_registry",
    "/var/lib/polydra",
    "/var/run/cdi",
}


def classes(objects):
    return {
        one["metadata"]["name"]: (
            " && ".join(selector["cel"]["expression"] for selector in one["spec"]["selectors"]),
            one["spec"].get("extendedResourceName"),
        )
        for one in objects
        if one["kind"] == "DeviceClass"
    }


def effective_settings(rendered, root):
    """As the agent reads them."""
    (root / "config.toml").write_text(rendered.config_text)
    flags = ["--config", root / "config.toml", "--backend-dir", BACKENDS, "--host-root", root]
    return run(POLYDRA, "config", "check", "--state-dir", root, *flags)


@pytest.mark.parametrize("name", ["helm/polydra/values", "kind/values", "examples/helm/gke"])
def test_shipped_values_satisfy_helm_lint_and_the_agent(root, name):
    values = f"--values={SOURCE}/packaging/{name}.yaml"
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, values)
    assert "[backends.tpu]" in effective_settings(Rendered(values), root)


def test_the_default_tag_is_the_programs_version():
    assert Rendered().agent["image"] == f"localhost/polydra:{run(POLYDRA, '--version').split()[1]}"


def test_the_agent_reads_the_settings_as_they_were_given(root):
    awkward = 'a "b" \\ <é>\t'
    rendered = Rendered(
        backends={
            "fake": {"chips": 4, "exclude": ["chip-1", awkward]},
            "furiosa": {"partitions": [2, 4]},
            "tpu": {"fatal_error_seconds": 2_000_000},
        },
        config={
            "kubernetes": {"api_qps": 2.5, "device_metadata": False},
            "timeouts": {"call_seconds": 20},
        },
        metrics={"address": "::"},
    )
    assert rendered.config["backends"]["fake"]["exclude"][1] == awkward
    effective = effective_settings(rendered, root)
    for expected in ("chips = 4", "2000000", "2.5", "[::]:9477"):
        assert expected in effective


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("mode=standalone", "mode"),
        ("kubeletPlugin.nodeselector.a=b", "nodeselector"),
        ("backends.fake.chips=many", "chips"),
        ("backends.tt.reset=sometimes", "reset"),
        ("backends.nvidia.hook_dir=relative", "hook_dir"),
        ("backends.amd.partition_on_demand=yes", "partition_on_demand"),
        ("config.state_dir=/elsewhere", "state_dir"),
        ("config.log.format=xml", "format"),
        ("hostPaths.kubelet=relative", "kubelet"),
        ("hostPaths.backends=/top", "backends"),
        ("metrics.port=70000", "port"),
        ("global.imageRegistry=https://mirror.example.com", "imageRegistry"),
        ("controller.repair.enabeld=true", "enabeld"),
        ("controller.repair.max_concurrent=0", "max_concurrent"),
        (
            "mode=device-plugin,controller.enabled=true,controller.configs.enabled=false,"
            "controller.repair.enabled=true",
            "set mode=dra, or turn repair off",
        ),
        ("enabled=false", "condition: polydra.enabled"),
        ("image.architecture=x86_64", "architecture"),
        ("image.architectures={amd64,aarch64}", "architectures"),
        ("backendImages[0].name=acme", "image"),
        (
            "backendImages[0].name=a,backendImages[0].image=a,"
            "backendImages[1].name=a,backendImages[1].image=b",
            "has the name a twice",
        ),
        ("serviceAccount.create=false", "serviceAccount.name must say"),
        ("kubeletPlugin.hostNetwork=false,backends.tpu.tune_network=true", "the host's network"),
        (
            "kubeletPlugin.hostNetwork=false,kubeletPlugin.containers.vbarControlAgent.enabled=true",
            "the host's network",
        ),
    ],
)
def test_a_bad_value_is_refused_by_name(flags, complaint):
    with pytest.raises(CommandError, match=f"(?s)Error: .*{complaint}"):
        Rendered("--set", flags)


@pytest.mark.parametrize(
    ("values", "host_network", "written"),
    [
        ({}, True, {"/tmp", "/proc/sys/net", "/sys/module"}),
        ({"kubeletPlugin": {"hostNetwork": False}}, False, {"/tmp", "/sys/module"}),
        (
            {"backends": {"tpu": {"tune_network": False, "allow_unsafe_interrupts": False}}},
            False,
            {"/tmp"},
        ),
        ({"backends": NO_TPU}, False, set()),
    ],
)
def test_access_to_the_node_follows_the_backends(values, host_network, written):
    rendered = Rendered(**values)
    assert "privileged" not in rendered.agent["securityContext"]
    assert rendered.pod["hostNetwork"] == host_network
    assert rendered.config["backends"]["tpu"].get("tune_network", True) == host_network
    assert rendered.host_paths(writable=True) == ALWAYS_WRITTEN | written


def test_resetting_chips_takes_privilege():
    rendered = Rendered(backends={"tt": {"reset": "on-request"}})
    assert rendered.agent["securityContext"]["privileged"]
    assert "/proc/driver" in rendered.host_paths(writable=False)
    disabled = Rendered(backends={"tt": {"reset": "always", "enabled": False}})
    assert "privileged" not in disabled.agent["securityContext"]


def test_the_go_charts_values_keep_their_meaning():
    placement = {
        "priorityClassName": "high",
        "tolerations": [{"key": "google.com/tpu", "operator": "Exists", "effect": "NoSchedule"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
    }
    rendered = Rendered(
        image={"architectures": []},
        kubeletPlugin={
            **placement,
            "updateStrategy": {"type": "OnDelete"},
            "podAnnotations": {"a": "b"},
            "podSecurityContext": {"supplementalGroups": [5]},
            "nodeSelector": {"pool": "tpu"},
            "tpu": {
                "accelerator": "tpu-v5p-slice",
                "chipCount": "4",
                "topology": "4x4x4",
                "iciResiliency": False,
                "envFilePath": "/opt/tpu/env",
            },
            "kubeletRegistrarDirectoryPath": "/data/registry",
            "kubeletPluginsDirectoryPath": "/data/kubelet/plugins/",
            "containers": {
                "init": {"securityContext": {}, "resources": {}},
                "plugin": {
                    "securityContext": {"privileged": True},
                    "resources": {"limits": {"cpu": 1}},
                },
            },
        },
    )
    assert placement.items() <= rendered.pod.items()
    assert rendered.daemon_set["spec"]["updateStrategy"] == {"type": "OnDelete"}
    assert rendered.daemon_set["spec"]["template"]["metadata"]["annotations"]["a"] == "b"
    assert rendered.pod["securityContext"]["supplementalGroups"] == [5]
    assert rendered.pod["nodeSelector"]["pool"] == "tpu"
    assert rendered.agent["resources"]["limits"]["cpu"] == 1
    # The API server refuses the two together.
    context = rendered.agent["securityContext"]
    assert context["privileged"] and "allowPrivilegeEscalation" not in context
    assert rendered.config["backends"]["tpu"] == {
        "enabled": True,
        "accelerator": "tpu-v5p-slice",
        "chip_count": "4",
        "topology": "4x4x4",
        "ici_resiliency": False,
        "env_file": "/opt/tpu/env",
    }
    assert "/host/opt/tpu/env" in rendered.pod["initContainers"][0]["command"]
    assert "/data/kubelet" in rendered.host_paths(writable=False)
    assert {"/data/registry", "/data/kubelet/plugins"} <= rendered.host_paths(writable=True)
    assert rendered.config["kubernetes"]["registrar_dir"] == "/data/registry"


def test_no_container_requests_anything_and_no_pod_is_added_in_an_upgrade():
    google = ("networkOptimizer", "logCollector", "vbarControlAgent")
    rendered = Rendered(
        backendImages=[{"name": "acme", "image": "acme:1"}],
        kubeletPlugin={"containers": {name: {"enabled": True} for name in google}},
        controller={"enabled": True},
    )
    (controller,) = (one["spec"] for one in rendered.all("Deployment"))
    pods = (rendered.pod, controller["template"]["spec"])
    containers = [c for pod in pods for c in pod["containers"] + pod.get("initContainers", [])]
    assert [c["resources"]["requests"] for c in containers] == [{"cpu": "0", "memory": "0"}] * 7
    for strategy in (rendered.daemon_set["spec"]["updateStrategy"], controller["strategy"]):
        assert strategy["rollingUpdate"]["maxSurge"] == 0


@pytest.mark.parametrize(
    ("values", "created"),
    [
        ({}, set()),
        ({"backends": {"tpu": {"log_dir": "/var/log/tpu"}}}, {"/var/log/tpu"}),
        ({"hostPaths": {"createTpuDirectories": True}}, {"/etc/tpu", "/tmp/tpu_logs"}),
    ],
)
def test_a_lasting_directory_for_hardware_is_made_only_on_request(values, created):
    served = "--api-versions=apps/v1/DaemonSet,resource.k8s.io/v1/DeviceClass"
    own = {"/var/lib/polydra", "/var/run/cdi", "/dev/hugepages-1G"}
    assert Rendered(served, **values).created_paths() - {"/etc"} == own | created
    with_reader = Rendered(f"{served},nfd.k8s-sigs.io/v1alpha1", **values)
    assert with_reader.created_paths() - {"/etc"} == own | created | {FEATURES}
    assert "/etc" not in with_reader.host_paths(writable=False)


@pytest.mark.parametrize(
    ("partitions", "sizes"), [("none", ""), ([], ""), ([4], "4"), ("1,2", "12"), (2, "2")]
)
def test_only_partitions_that_are_offered_have_a_class(partitions, sizes):
    found = classes(Rendered(backends={"furiosa": {"partitions": partitions}}).objects)
    expected = {"npu.furiosa.ai", *(f"{size}core.npu.furiosa.ai" for size in sizes)}
    assert {name for name in found if "furiosa" in name} == expected


def test_classes_and_permissions_are_those_of_the_examples():
    files = [*EXAMPLES.glob("*/device*class*.yaml"), EXAMPLES / "rbac.yaml"]
    examples = [one for file in files for one in yaml.safe_load_all(file.read_text())]
    gpus = {name: {"enabled": True} for name in ("nvidia", "amd")}
    rendered = Rendered(backends={"fake": {"chips": 1}, **gpus})
    assert classes(rendered.objects) == classes(examples)
    assert rendered.permissions() == permissions_in(examples)


def test_classes_follow_the_backends_and_their_driver_names():
    backends = {**NO_TPU, "furiosa": {"enabled": False}, "tt": {"driver_name": "tt.example.com"}}
    found = classes(Rendered(backends=backends, deviceClasses={"extendedResources": False}).objects)
    assert set(found) == {f"{unit}tt.example.com" for unit in ("", "tray.", "board.", "mesh.")}
    assert "tenstorrent" not in str(found)
    assert classes(Rendered(deviceClasses={"create": False}).objects) == {}


def test_classes_use_the_api_version_that_is_served():
    def first_class(release, *versions):
        served = ["apps/v1/DaemonSet", *(f"resource.k8s.io/{v}/DeviceClass" for v in versions)]
        flags = (f"--kube-version={release}", f"--api-versions={','.join(served)}")
        found = Rendered(*flags).all("DeviceClass")[-1]
        return found["apiVersion"].split("/")[1], "extendedResourceName" in found["spec"]

    assert first_class("1.32.0", "v1beta1") == ("v1beta1", False)
    assert first_class("1.33.0", "v1beta1", "v1beta2") == ("v1beta2", False)
    assert first_class("1.34.0", "v1beta1", "v1") == ("v1", True)
    with pytest.raises(CommandError, match="set mode=device-plugin"):
        first_class("1.33.0")
    with pytest.raises(CommandError, match="set mode=device-plugin"):
        Rendered("--kube-version=1.29.0")
    assert Rendered("--kube-version=1.29.0", mode="device-plugin").config["mode"] == "device-plugin"


def test_the_powerful_permissions_can_be_withheld():
    rendered = Rendered(rbac={"readPods": False, "writeClaimStatus": False})
    resources = {resource for _, resource in rendered.permissions()}
    assert resources == {
        "nodes",
        "events",
        "resourceslices",
        "resourceclaims",
        "deviceclasses",
        "devicetaintrules",
    }
    assert rendered.config["kubernetes"]["claim_status"] is False


def test_repair_and_the_node_condition_bring_their_own_settings_and_permissions():
    def render(**jobs):
        rendered = Rendered(controller={"enabled": True, "rollouts": {"enabled": False}, **jobs})
        (deployment,) = rendered.all("Deployment")
        annotations = deployment["spec"]["template"]["metadata"]["annotations"]
        wanted = {("patch", "nodes"), ("patch", "nodes/status"), ("create", "pods/eviction")}
        return annotations["polydra.dev/controller-config"], rendered.permissions() & wanted

    text, granted = render()
    assert ("repair" in text, granted) == (False, {("patch", "nodes/status")})
    text, granted = render(repair={"enabled": True}, node_condition={"enabled": False})
    assert granted == {("patch", "nodes"), ("create", "pods/eviction")}
    config = tomllib.loads(text)
    assert (config["repair"].pop("enabled"), config["node_condition"]) == (True, {"enabled": False})
    # The chart repeats the program's defaults.
    flags = run_controller_command("run", "--help").stdout
    defaults = re.findall(r"--repair-([a-z-]+) TEXT=(\d+)", flags)
    assert config["repair"] == {name.replace("-", "_"): int(value) for name, value in defaults}


def test_a_device_plugin_gets_nothing_of_dra():
    rendered = Rendered(mode="device-plugin")
    assert rendered.permissions() == {
        ("get", "nodes"),
        ("list", "nodes"),
        ("watch", "nodes"),
        ("get", "pods"),
        ("create", "events"),
    }
    assert not re.search("resource.k8s.io|plugins_registry", str(rendered.objects))


@pytest.mark.parametrize(
    ("version", "settings", "has_daemon_set"),
    [
        ("1.34.1-gke.1127000", "mode=dra", True),
        ("1.34.1-gke.1127000", "kubeletPlugin.enabled=false,controller.enabled=true", True),
        ("1.34.1-gke.1127000", "kubeletPlugin.containers.vbarControlAgent.enabled=true", False),
        ("1.34.1-gke.1127000", "backends.tpu.enabled=false", False),
        ("1.34.1-gke.1127000", "vbarAgent.enabled=false", False),
        ("1.34.1-gke.1127000", "hardened.enabled=true", False),
        ("1.34.1-gke.1127000", "hardened.enabled=true,vbarAgent.enabled=true", True),
        ("1.34.1", "mode=dra", False),
        ("1.34.1", "vbarAgent.enabled=true", True),
        (
            "1.34.1",
            "kubeletPlugin.enabled=false,controller.enabled=true,"
            "kubeletPlugin.containers.vbarControlAgent.enabled=true",
            True,
        ),
    ],
)
def test_when_the_vbar_agent_has_a_daemon_set(version, settings, has_daemon_set):
    text = run("helm", "template", "polydra", CHART, f"--kube-version={version}", "--set", settings)
    assert ("name: polydra-vbar-agent" in text) == has_daemon_set


@pytest.mark.parametrize(
    ("address", "policy"),
    [
        ("tt-fabric-manager-agent.ttfm.svc.cluster.local:50053", "ClusterFirstWithHostNet"),
        ("localhost:50053", "Default"),
        ("10.0.0.1:50053", "Default"),
        ("$(NODE_IP):50053", "Default"),
    ],
)
def test_the_cluster_dns_is_used_only_for_a_fabric_agent_with_a_name(address, policy):
    variable = {
        "containers": {"plugin": {"env": [{"name": "TT_FABRIC_ADDRESS", "value": address}]}}
    }
    assert Rendered(kubeletPlugin=variable).pod["dnsPolicy"] == policy
    assert Rendered(backends={"tt": {"fabric_address": address}}).pod["dnsPolicy"] == policy
