"""What the chart renders with hardened.enabled. These need no cluster."""

import json
import shutil
import tomllib

import pytest
from harness.chart import CHART, CommandError, Rendered, objects_in, released_chart, run

ON = {"enabled": True}
WATCHED = {"controller": ON, "metrics": {"podMonitor": ON}}
MONITORING = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
PLUGIN = "kubeletPlugin.containers.plugin"


def by_name(objects):
    return {one["metadata"]["name"]: one for one in objects}


def ingress(**values):
    policies = by_name(Rendered(**values).all("NetworkPolicy"))
    return {name: one["spec"].get("ingress") for name, one in policies.items()}


def test_the_agent_has_no_more_of_its_node_or_the_cluster_than_it_needs():
    rendered = Rendered(hardened=ON, hostPaths={"features": ""}, rbac={"readPods": True})
    assert not rendered.pod["hostNetwork"]
    assert rendered.host_paths(writable=True) == {
        "/dev/hugepages-1G",
        "/tmp/tpu_logs",
        "/var/lib/kubelet/plugins",
        "/var/lib/kubelet/plugins_registry",
        "/var/lib/polydra",
        "/var/run/cdi",
    }
    tpu = rendered.config["backends"]["tpu"]
    assert (tpu["tune_network"], tpu["allow_unsafe_interrupts"]) == (False, False)
    reads = {what for verb, what in rendered.permissions() if verb in ("get", "list", "watch")}
    assert reads == {
        "nodes",
        "resourceclaims",
        "resourceslices",
        "deviceclasses",
        "devicetaintrules",
    }
    (service,) = rendered.all("Service")
    assert service["metadata"]["annotations"]["prometheus.io/scrape"] == "false"


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("kubeletPlugin.hostNetwork=true", None),
        ("backends.tpu.tune_network=true", None),
        ("backends.tpu.allow_unsafe_interrupts=true", None),
        ("backends.tt.reset=on-request", None),
        ("backends.nvidia.enabled=true", None),
        ("backends.amd.enabled=true", None),
        ("backends.tt.fabric_address=localhost:50053", None),
        ("kubeletPlugin.containers.networkOptimizer.enabled=true", None),
        ("kubeletPlugin.containers.vbarControlAgent.enabled=true", None),
        ("kubeletPlugin.containers.init.securityContext.privileged=true", None),
        (f"{PLUGIN}.securityContext.privileged=true", None),
        (f"{PLUGIN}.securityContext.capabilities.add={{SYS_ADMIN}}", None),
        (f"{PLUGIN}.env[0].name=POLYDRA_METRICS_TLS_KEY", f"TLS_KEY in {PLUGIN}.env"),
        ("controller.env[0].name=POLYDRA_CONTROLLER_METRICS_AUTHENTICATION", "in controller.env"),
        (
            "kubeletPlugin.volumes[0].name=pci,kubeletPlugin.volumes[0].hostPath.path=/sys/bus/pci,"
            f"{PLUGIN}.volumeMounts[0].name=pci",
            f"pci in {PLUGIN}.volumeMounts",
        ),
    ],
)
def test_a_value_that_contradicts_it_is_refused_with_a_fix(flags, named):
    complaint = f"{named or flags.partition('=')[0]} needs .*hardened.enabled does not give; \\w"
    with pytest.raises(CommandError, match=complaint):
        Rendered("--set", flags, hardened=ON)


def test_values_that_only_resemble_a_contradiction_are_accepted():
    plugin = {"volumeMounts": [{"name": "a", "readOnly": True}, {"name": "b"}, {"name": "c"}]}
    rendered = Rendered(
        hardened=ON,
        backends={"tt": {"enabled": False, "reset": "always"}},
        kubeletPlugin={
            "volumes": [
                {"name": "a", "hostPath": {"path": "/sys/bus"}},
                {"name": "b", "hostPath": {"path": "/system"}},
                {"name": "c", "emptyDir": {}},
            ],
            "containers": {"plugin": plugin, "logCollector": ON},
        },
    )
    assert "/system" in rendered.host_paths(writable=True)
    assert rendered.pod["containers"][1]["volumeMounts"][0]["mountPath"] == "/tmp/tpu_logs"


def test_the_policies_let_in_the_scrapers_and_the_webhooks_callers():
    metrics, webhook = ([{"protocol": "TCP", "port": port}] for port in (9478, 9443))
    assert ingress(hardened=ON, controller=ON) == {
        "polydra": [{"from": [MONITORING]}],
        "polydra-controller": [{"from": [MONITORING], "ports": metrics}, {"ports": webhook}],
    }
    servers = [{"ipBlock": {"cidr": "192.0.2.0/28"}}]
    assert ingress(hardened={**ON, "scrapers": [], "webhookCallers": servers}, controller=ON) == {
        "polydra": None,
        "polydra-controller": [{"from": servers, "ports": webhook}],
    }
    assert ingress(controller=ON) == {}


def test_an_existing_certificate_is_used_everywhere_and_makes_rendering_repeatable():
    values = {"hardened": {**ON, "certificateSecret": "issued"}, **WATCHED}
    rendered = Rendered(**values)
    assert rendered.objects == Rendered(**values).objects
    assert "polydra-metrics-tls" not in str(rendered.objects)
    (deployment,) = rendered.all("Deployment")
    controller = deployment["spec"]["template"]
    for pod in (rendered.pod, controller["spec"]):
        assert [v["secret"]["secretName"] for v in pod["volumes"] if "secret" in v] == ["issued"]
    settings = tomllib.loads(controller["metadata"]["annotations"]["polydra.dev/controller-config"])
    assert json.loads(settings["configs"]["defaults"])["hardened"]["certificateSecret"] == "issued"


def test_the_scc_allows_configs_no_privilege_and_no_host_network():
    rendered = Rendered(hardened=ON, controller=ON, openshift={"securityContextConstraints": True})
    (scc,) = rendered.all("SecurityContextConstraints")
    assert not scc["allowPrivilegedContainer"] and not scc["allowHostNetwork"]


def test_the_switch_alone_is_enough_with_the_first_releases_values(root):
    """--reuse-values puts them in the place of this chart's."""
    chart = shutil.copytree(CHART, root / "today")
    shutil.copy(released_chart(root) / "values.yaml", chart)
    objects = objects_in(run("helm", "template", chart, "--set=hardened.enabled=true"))
    (policy,) = (one for one in objects if one["kind"] == "NetworkPolicy")
    assert policy["spec"]["ingress"] == [{"from": [MONITORING]}]
