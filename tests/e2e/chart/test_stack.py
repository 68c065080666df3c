"""The chart polydra-stack, with stand-ins for the charts of Node Feature Discovery and JobSet."""

import json
import os

import pytest
import yaml
from harness.accelerator_config import CRDS
from harness.chart import CHART, CommandError, objects_in, required_terms, run
from harness.furiosa_host import FuriosaHost
from harness.release import IN_NAMESPACE, NAMESPACE
from harness.stack import JOBSET, NFD, copy_with_stand_ins, stack_with_stand_ins
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    return stack_with_stand_ins(tmp_path_factory.mktemp("stack"))


def names(stack, *flags):
    objects = objects_in(run("helm", "template", "polydra", stack, "--include-crds", *flags))
    return {f"{one['kind']}/{one['metadata']['name']}" for one in objects}


def test_the_plain_chart_needs_no_download():
    assert "dependencies" not in yaml.safe_load((CHART / "Chart.yaml").read_text())


def test_each_of_the_others_can_be_left_out(stack):
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", stack)
    everything = names(stack)
    assert {"DaemonSet/polydra", "Deployment/polydra-controller"} < everything
    assert everything - names(stack, f"--set={JOBSET}.enabled=false") == {
        "ConfigMap/jobset",
        "CustomResourceDefinition/jobsets.jobset.x-k8s.io",
    }
    assert everything - names(stack, f"--set={NFD}.enabled=false") == {
        "ConfigMap/node-feature-discovery",
        "CustomResourceDefinition/nodefeatures.nfd.k8s-sigs.io",
        "DaemonSet/nfd-worker",
    }


@pytest.mark.parametrize(
    ("values", "key"), [("{mode: dra}", "mode"), ("{polydra: {hardend: {}}}", "hardend")]
)
def test_a_value_without_its_prefix_or_with_a_typo_is_refused(stack, values, key):
    with pytest.raises(CommandError, match=f"(?s)schema.*{key}"):
        run("helm", "template", stack, "-f-", stdin=values)


def pci_labels(root, settings):
    """As Node Feature Discovery names them, from the first four digits of each id."""
    labels = set()
    for device in (root / "sys/bus/pci/devices").iterdir():
        ids = {field: (device / field).read_text()[2:6] for field in ("class", "vendor", "device")}
        if ids["class"].startswith(tuple(settings["deviceClassWhitelist"])):
            labels.add(f"pci-{'_'.join(ids[field] for field in settings['deviceLabelFields'])}")
    return labels


@pytest.fixture
def tainted(node):
    run("kubectl", "taint", "node", "node-1", "google.com/tpu=present:NoSchedule")
    yield
    run("kubectl", "taint", "node", "node-1", "google.com/tpu-")


def test_one_release_brings_every_vendors_labels_to_the_worker(node, release, stack, tainted):
    TpuHost(node.host_root, "v6e", 8)
    TtHost(node.host_root)
    FuriosaHost(node.host_root, count=1)
    values = {
        "image": {"repository": f"{os.environ['REGISTRY']}/polydra"},
        "hostPaths": {"root": str(node.host_root)},
        "backends": {"fake": {"chips": 1}},
        "controller": {"replicas": 1, "tolerations": [{"operator": "Exists"}]},
    }

    def apply(*flags):
        command = ("upgrade", "--install", "polydra", stack, "-f-", *flags)
        return release.helm(*command, stdin=json.dumps({"polydra": values}))

    def label_namespace(level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        node.api.patch(IN_NAMESPACE, {"metadata": {"labels": labels}})

    def labels():
        worker = ("kubectl", "exec", "-n", NAMESPACE, "daemonset/nfd-worker", "--")
        files = run(*worker, "ls", "/features").split()
        text = "".join(run(*worker, "cat", f"/features/{name}") for name in files)
        return [line for line in text.splitlines() if not line.startswith("#")]

    release.make_namespace()
    without_jobset = f"--set={JOBSET}.enabled=false"
    try:
        label_namespace("baseline")
        with pytest.raises(CommandError, match="enforces the Pod Security level baseline"):
            apply(without_jobset)
        label_namespace(None)
        assert "The namespace has no Pod Security label" in apply(without_jobset, "--wait")

        given = json.loads(node.api.get(f"{IN_NAMESPACE}/configmaps/{NFD}")["data"]["values"])
        pci = given["worker"]["config"]["sources"]["pci"]
        assert {"pci-1200_1e52", "pci-1200_1ed2"} <= pci_labels(node.host_root, pci)
        allowed = set(given["master"]["config"]["extraLabelNs"])
        allowed.remove("cloud.google.com")  # Only the hosts of a sub-slice have such labels.
        allowed -= {"nvidia.com", "amd.com", "beta.amd.com"}  # Their backends are off here.
        wait_until_equal(lambda: {label.partition("/")[0] for label in labels()}, allowed)

        with pytest.raises(CommandError, match="jobset is enabled, but the cluster lacks its CRDs"):
            apply()
        definitions = run("helm", "show", "crds", stack)
        run("kubectl", "apply", "--server-side", "--force-conflicts", "-f-", stdin=definitions)
        wait_for(lambda: node.api.find("/apis/jobset.x-k8s.io/v1alpha2"), "JobSet's API")
        assert "--force-conflicts" in apply()
    finally:
        release.uninstall()
        release.remove_configs()
        for name in ("jobsets.jobset.x-k8s.io", "nodefeatures.nfd.k8s-sigs.io"):
            if node.api.find(f"{CRDS}/{name}"):
                node.api.delete(f"{CRDS}/{name}")


def architectures_in(manifest):
    sets = (one for one in objects_in(manifest) if one["kind"] == "DaemonSet")
    (agents,) = (one for one in sets if "polydra" in one["metadata"]["name"])
    (term,) = required_terms(agents["spec"]["template"]["spec"])
    return term["matchExpressions"][0]["values"]


def test_pushed_charts_name_the_pushed_image_and_do_not_replace_it(root, registry):
    push = copy_with_stand_ins(root) / "push"
    run("env", f"REGISTRY={registry}/", push, "--plain-http")
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["version"]
    for name in ("polydra", "polydra-stack"):
        chart = (f"oci://{registry}/charts/{name}", f"--version={version}", "--plain-http")
        text = run("helm", "template", *chart)
        assert f"{registry}/polydra:{version}" in text
        assert architectures_in(text) == [run("dpkg", "--print-architecture").strip()]
        assert ("nfd-worker" in text) == (name == "polydra-stack")
    accept = "Accept: application/vnd.oci.image.manifest.v1+json"
    manifest = run("curl", "-fsH", accept, f"http://{registry}/v2/polydra/manifests/{version}")
    assert "helm" not in json.loads(manifest)["config"]["mediaType"]

    run("env", f"REGISTRY={registry}/team", "TAG=1.10", push, "--plain-http")
    text = run("helm", "template", f"oci://{registry}/team/charts/polydra-stack", "--plain-http")
    assert f"{registry}/team/polydra:1.10" in text
    assert architectures_in(text) == ["amd64", "arm64"], "this machine has no such image"


@pytest.mark.parametrize("registry_name", ["", "oci://127.0.0.1:1/team"])
def test_pushing_needs_a_registry_without_a_scheme(root, registry_name):
    with pytest.raises(CommandError, match="Set it to a host and a path"):
        run("env", f"REGISTRY={registry_name}", copy_with_stand_ins(root) / "push")
