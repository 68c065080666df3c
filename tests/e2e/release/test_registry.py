"""The image and the chart, from a registry, on a cluster with Kubernetes' default gates."""

import json
import os
import re

import pytest
from e2e.chart.conftest import node, release  # noqa: F401 (fixtures)
from e2e.cluster.conftest import api  # noqa: F401 (a fixture)
from harness.build import SOURCE
from harness.chart import CommandError, run
from harness.registry import serving_registry
from harness.released_files import ARCHITECTURES, FILES, VERSION, check_installation

REGISTRY = os.environ["REGISTRY"]
IMAGE = f"{REGISTRY}/polydra:{VERSION}"
CHART = f"{REGISTRY}/charts/polydra"


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    """Gives the flags that the push has told the user to give helm."""
    with serving_registry(REGISTRY, tmp_path_factory.mktemp("registry")):
        said = run("make", "-sC", SOURCE, "release-push", "SKOPEO_FLAGS=--dest-tls-verify=false")
        yield re.findall(r"--set|image\.repository=\S+", said)


def inspect(*arguments):
    return json.loads(run("skopeo", *arguments, "--tls-verify=false", f"docker://{IMAGE}"))


def test_one_index_has_each_architecture_that_the_chart_runs_on(registry):
    platforms = [one["platform"] for one in inspect("inspect", "--raw")["manifests"]]
    assert [one["architecture"] for one in platforms] == ARCHITECTURES
    values = run("helm", "show", "values", f"oci://{CHART}", "--plain-http")
    assert f"architectures: [{', '.join(ARCHITECTURES)}]" in values


@pytest.mark.parametrize(("architecture", "machine"), [("amd64", "X86-64"), ("arm64", "AArch64")])
def test_the_image_is_labelled_and_runs(registry, tmp_path, architecture, machine):
    config = inspect(f"--override-arch={architecture}", "inspect", "--config")
    assert config["architecture"] == architecture
    labels = {name.rpartition(".")[2]: text for name, text in config["config"]["Labels"].items()}
    assert labels["version"] == VERSION
    assert re.match("[0-9a-f]{40}", labels["revision"])
    assert {"title", "description", "created"} <= labels.keys()

    layers, root = tmp_path / "layers", tmp_path / "root"
    copy = "copy", "--src-tls-verify=false", f"docker://{IMAGE}", f"dir:{layers}"
    run("skopeo", f"--override-arch={architecture}", *copy)
    (layer,) = json.loads((layers / "manifest.json").read_text())["layers"]
    root.mkdir()
    run("tar", "-C", root, "-xf", layers / layer["digest"].removeprefix("sha256:"))
    assert machine in run("readelf", "--file-header", root / "usr/bin/polydra")
    check_installation(root)


def test_a_pod_gets_a_chip_and_the_plugin_from_krew_shows_it(registry, node, release, tmp_path):  # noqa: F811
    release.make_namespace()
    flags = "--plain-http", f"--version={VERSION}", "--set=backends.fake.chips=2", *registry
    release.helm("install", "polydra", f"oci://{CHART}", *flags)
    release.wait_until_rolled_out()
    pod = node.run_pod()
    assert pod.run("ls /dev/fake") == "0"

    architecture = run("dpkg", "--print-architecture").strip()
    archive = FILES / f"kubectl-polydra_{VERSION}_linux_{architecture}.tar.gz"
    (tmp_path / "index/default/.git").mkdir(parents=True)  # krew is installed, and has an index.
    path = f"PATH={tmp_path}/bin:{os.environ['PATH']}"
    kubectl = "env", f"KREW_ROOT={tmp_path}", "KREW_NO_UPGRADE_CHECK=1", path, "kubectl"
    run(*kubectl, "krew", "install", f"--manifest={FILES}/polydra.yaml", f"--archive={archive}")
    assert re.search(f"chip-0 .*default/{pod.name}", run(*kubectl, "polydra", "devices"))


def test_the_signatures_fit_the_signers_key_and_no_other(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("COSIGN_PASSWORD", "")
    for name in ("signer", "other"):
        run("cosign", "generate-key-pair", f"--output-key-prefix={tmp_path}/{name}")
    # The cluster has no route out, and so none to Sigstore's services.
    flags = f"--key={tmp_path}/signer.key --use-signing-config=false --tlog-upload=false"
    run("make", "-C", SOURCE, "release-sign", f"COSIGN_FLAGS={flags}")
    for command in (
        ["verify", IMAGE],
        ["verify", f"{CHART}:{VERSION}"],
        ["verify-blob", f"--bundle={FILES}/SHA256SUMS.sigstore.json", FILES / "SHA256SUMS"],
    ):
        run("cosign", *command, "--insecure-ignore-tlog", f"--key={tmp_path}/signer.pub")
        with pytest.raises(CommandError, match="signature"):
            run("cosign", *command, "--insecure-ignore-tlog", f"--key={tmp_path}/other.pub")
