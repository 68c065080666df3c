"""What people expect of any chart. These need no cluster."""

import json
import re
import shutil
import tomllib

import pytest
from harness.build import SOURCE
from harness.chart import (
    CHART,
    REQUIRED,
    CommandError,
    Rendered,
    objects_in,
    parent_chart,
    released_chart,
    required_terms,
    run,
)
from harness.controller import CONTROLLER

EVERYTHING = {
    "backendImages": [{"name": "acme", "image": "acme/backend:1"}],
    "controller": {"enabled": True},
    "kubeletPlugin": {
        "containers": {
            name: {"enabled": True}
            for name in ("networkOptimizer", "logCollector", "vbarControlAgent")
        }
    },
    "metrics": {"podMonitor": {"enabled": True}},
    "openshift": {"securityContextConstraints": True},
}


def templates_in(objects):
    return [one["spec"]["template"] for one in objects if "template" in one.get("spec", {})]


def containers_in(pod):
    return pod["containers"] + pod.get("initContainers", [])


def config_defaults(objects):
    (deployment,) = (one for one in objects if one["kind"] == "Deployment")
    annotations = deployment["spec"]["template"]["metadata"]["annotations"]
    settings = tomllib.loads(annotations["polydra.dev/controller-config"])
    return json.loads(settings["configs"]["defaults"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, True),
        ({"mode": "device-plugin"}, False),
        ({"mode": "device-plugin", "controller": {"tpu_limits": {"enabled": True}}}, True),
        ({"controller": {"wiring": {"enabled": False}}}, True),
        ({"controller": {"wiring": {"enabled": False}}, "rbac": {"create": False}}, False),
    ],
)
def test_the_tpu_limits_webhook_is_on_by_default_only_where_it_can_serve(values, expected):
    rendered = Rendered("--set=controller.enabled=true", **values)
    configurations = rendered.all("MutatingWebhookConfiguration")
    names = [webhook["name"] for one in configurations for webhook in one["webhooks"]]
    assert ("tpu-limits.polydra.dev" in names) == expected
    assert (("create", "resourceclaimtemplates") in rendered.permissions()) == expected


def test_a_parent_charts_globals_reach_every_image_and_pod(root):
    shared = {
        "imageRegistry": "mirror.example.com:5000/all",
        "imagePullSecrets": ["a", {"name": "b"}],
        "commonLabels": {"team": "ml"},
        "domain": "example.com",
    }
    own = {**EVERYTHING, "imagePullSecrets": [{"name": "b"}, {"name": "c"}]}
    parent = parent_chart(root, {"global": shared, "tpuDriver": own}, alias="tpuDriver")
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", parent)
    objects = objects_in(run("helm", "template", "platform", parent))
    assert all(one["metadata"]["name"].islower() for one in objects)
    assert all(one["metadata"]["labels"]["team"] == "ml" for one in objects)

    pods = [template["spec"] for template in templates_in(objects)]
    defaults = config_defaults(objects)
    images = {one["image"] for pod in pods for one in containers_in(pod)} | {defaults["image"]}
    paths = {re.fullmatch(r"mirror.example.com:5000/all/([^/:]+).*", one)[1] for one in images}
    assert paths == {"polydra", "acme", "gke-release"}
    for pod in (*pods, defaults):
        assert [secret["name"] for secret in pod["imagePullSecrets"]] == ["a", "b", "c"]
    assert objects_in(run("helm", "template", parent, "--set=tpuDriver.enabled=false")) == []


def test_common_labels_are_on_every_object_and_pod_and_in_no_selector():
    labels = {"team": "ml", "app.kubernetes.io/name": "theirs"}
    objects = Rendered(**EVERYTHING, commonLabels=labels).objects
    found = [one["metadata"]["labels"] for one in objects + templates_in(objects)]
    for one in (*found, config_defaults(objects)["podLabels"]):
        assert (one["team"], one["app.kubernetes.io/name"]) == ("ml", "polydra")

    def selectors(objects):
        return [one.get("spec", {}).get("selector") for one in objects]

    assert selectors(objects) == selectors(Rendered(**EVERYTHING).objects)
    narrower = Rendered(commonLabels=labels, kubeletPlugin={"podLabels": {"team": "nodes"}})
    assert templates_in(narrower.objects)[0]["metadata"]["labels"]["team"] == "nodes"


@pytest.mark.parametrize(
    ("values", "fields"),
    [
        ("config.on_unhealthy=evict,backends.tt.reset=never", None),
        (
            "backends.tpu.log_dir=/l,backends.tt.enabled=false,backends.fake.chips=2,"
            "kubeletPlugin.tpu.topology=2x2,deviceClasses.create=false,"
            "kubeletPlugin.hostNetwork=false",
            "backends.fake.chips, backends.tpu.log_dir, backends.tpu.topology, "
            "backends.tt.enabled, deviceClasses.create, hostNetwork",
        ),
    ],
)
def test_the_notes_name_the_values_that_a_config_does_not_inherit(values, fields):
    flags = ("--dry-run=client", f"--set=controller.enabled=true,{values}")
    notes = run("helm", "install", "polydra", CHART, *flags).partition("NOTES:")[2]
    found = re.search(r"DO NOT INHERIT.*\s+(.*)", notes)
    assert (found and found[1]) == fields


def of_architectures(*names):
    return {"key": "kubernetes.io/arch", "operator": "In", "values": list(names)}


@pytest.mark.parametrize(
    ("image", "selected", "listed"),
    [
        ({}, None, ["amd64", "arm64"]),
        ({"architectures": ["arm64"]}, None, ["arm64"]),
        ({"architectures": []}, None, []),
        ({"architecture": "s390x"}, "s390x", []),
    ],
)
def test_the_images_architectures_keep_every_pod_off_other_nodes(image, selected, listed):
    controller = {"enabled": True, "node_labels": {"enabled": True}}
    objects = Rendered(controller=controller, image=image).objects
    pods = [template["spec"] for template in templates_in(objects)]
    assert [pod["nodeSelector"].get("kubernetes.io/arch") for pod in pods] == [selected] * 3
    terms = [{"matchExpressions": [of_architectures(*listed)]}] if listed else []
    assert [required_terms(pod) for pod in pods] == [terms] * 3
    defaults = config_defaults(objects)
    assert defaults["imageArchitecture"] == (selected or "")
    assert defaults["imageArchitectures"] == listed


def test_each_term_of_a_users_affinity_also_needs_the_architecture():
    pool = {"key": "pool", "operator": "Exists"}
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    preferred = [{"weight": 1, "preference": {"matchExpressions": [pool]}}]

    def affinity(*terms):
        return {
            "nodeAffinity": {
                REQUIRED: {"nodeSelectorTerms": [*terms, {}]},  # The last selects no node.
                "preferredDuringSchedulingIgnoredDuringExecution": preferred,
            },
            "podAntiAffinity": {REQUIRED: [{"topologyKey": "zone"}]},
        }

    given = {"affinity": affinity({"matchExpressions": [pool]}, by_name)}
    objects = Rendered(kubeletPlugin=given, controller={"enabled": True, **given}).objects
    both = of_architectures("amd64", "arm64")
    expected = affinity({"matchExpressions": [pool, both]}, {**by_name, "matchExpressions": [both]})
    assert [one["spec"]["affinity"] for one in templates_in(objects)] == [expected] * 2


def test_only_the_chart_states_the_version():
    version = re.escape(run(SOURCE / "packaging/version").strip())
    # Pages and comments may say what a release did.
    statement = rf"^(?!\s*(//|/?\*|#\s)).*(?<![\d.]){version}(?!\.?\d)"
    files = run("git", "-C", SOURCE, "grep", "-lP", statement, "--", ":!*.md", ":!tests")
    assert files.split() == ["packaging/helm/polydra/Chart.yaml"]


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"backends": {"tpu": {"enabled": False}}},
        {"backends": {"tt": {"reset": "always"}}},
        {"kubeletPlugin": EVERYTHING["kubeletPlugin"]},
        {
            "kubeletPlugin": {
                "containers": {"plugin": {"securityContext": {"capabilities": {"add": ["BPF"]}}}}
            },
            "backends": {"tpu": {"enabled": False}},
        },
    ],
)
def test_the_scc_allows_what_the_agents_pod_has_and_no_more(values):
    rendered = Rendered(**values, openshift=EVERYTHING["openshift"])
    (scc,) = rendered.all("SecurityContextConstraints")
    contexts = [one["securityContext"] for one in containers_in(rendered.pod)]
    assert scc["allowHostNetwork"] == rendered.pod["hostNetwork"]
    assert scc["allowPrivilegedContainer"] == any("privileged" in one for one in contexts)
    if not scc["allowPrivilegedContainer"]:
        added = {name for one in contexts for name in one["capabilities"].get("add", [])}
        assert set(scc["allowedCapabilities"]) == added
    assert {key for one in rendered.pod["volumes"] for key in one} <= {"name", *scc["volumes"]}


def test_each_service_account_may_use_its_scc():
    rendered = Rendered(**EVERYTHING)
    rules = {role["metadata"]["name"]: role["rules"][0] for role in rendered.all("Role")}
    granted = {
        binding["subjects"][0]["name"]: rules[binding["roleRef"]["name"]]["resourceNames"]
        for binding in rendered.all("RoleBinding")
        if rules[binding["roleRef"]["name"]]["verbs"] == ["use"]
    }
    assert granted == {"polydra": ["polydra"], "polydra-controller": ["nonroot-v2"]}
    assert "openshift" not in str(Rendered(controller={"enabled": True}).objects)


@pytest.mark.parametrize(
    "typo",
    [
        "enabeld",
        "node_pools.enabeld",
        "eviction.enabeld",
        "wiring.profiles.own.env[0].vaule",
        "wiring.profiles.own.devices.resorce",
        "wiring.namespaceSelector.matchLabel",
        "resources.limit",
        "resources.limits.memroy",
        "tolerations[0].efect",
        "affinity.nodeAfinity",
        "env[0].valueFrom.secretRef",
        "envFrom[0].secret",
    ],
)
def test_a_typo_under_controller_is_refused(typo):
    with pytest.raises(CommandError, match=f"(?s)schema.*{typo.rpartition('.')[2]}"):
        Rendered(f"--set=controller.{typo}=x")


def test_the_schema_has_the_controllers_own_keys_for_node_pools():
    schema = json.loads((CHART / "values.schema.json").read_text())
    keys = schema["properties"]["controller"]["properties"]["node_pools"]["properties"]
    flags = re.findall(r"--node-pools-([a-z0-9-]+)", run(CONTROLLER, "run", "--help"))
    assert set(keys) == {flag.replace("-", "_") for flag in flags}


def test_the_first_releases_values_alone_are_enough(root):
    """--reuse-values puts them in the place of this chart's."""
    chart = shutil.copytree(CHART, root / "today")
    shutil.copy(released_chart(root) / "values.yaml", chart)
    values = json.dumps({key: EVERYTHING[key] for key in EVERYTHING if key != "openshift"})
    objects = objects_in(run("helm", "template", chart, "-f-", stdin=values))
    containers = [
        one for template in templates_in(objects) for one in containers_in(template["spec"])
    ]
    assert {str(one["resources"]["requests"]) for one in containers} == {
        "{'cpu': '0', 'memory': '0'}"
    }
    assert not any("affinity" in template["spec"] for template in templates_in(objects))
    # They may name that release's image, which lacks the program.
    assert "copy-tpu-env" not in [one["name"] for one in containers]


def test_the_controller_is_told_what_a_config_does_not_inherit():
    objects = Rendered(controller={"enabled": True}, backends={"tpu": {"log_dir": "/l"}}).objects
    assert config_defaults(objects)["notInherited"] == ["backends.tpu.log_dir"]
    objects = Rendered(controller={"enabled": True}, backends={"amd": {"enabled": True}}).objects
    assert config_defaults(objects)["notInherited"] == ["backends.amd.enabled"]
