"""From the first release's chart and image to those of `make release`. `run` starts this test."""

import json
import os

import pytest
from e2e.chart.conftest import node, release  # noqa: F401 (fixtures)
from e2e.cluster.conftest import api  # noqa: F401 (a fixture)
from harness.build import SOURCE
from harness.chart import run
from harness.cluster import request
from harness.furiosa_host import FuriosaHost
from harness.registry import serving_registry
from harness.release import FAKE_CONTROL, STATE
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_until_equal

TPU, TT, FURIOSA = "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"
WAIT = ("--wait", "--timeout=3m")
# Every driver of a pod sets that one variable, and which of them wins differs between starts.
LOOK = """find /dev -type c | sort
    tr '\\0' '\\n' </proc/1/environ | grep -v ^DRA_RESOURCE_DRIVER_NAME= | sort"""


@pytest.fixture(scope="session")
def registry(first_release, tmp_path_factory):
    address = os.environ["REGISTRY"]
    with serving_registry(address, tmp_path_factory.mktemp("registry")):
        run("make", "-C", first_release, "image-push")
        run("make", "-C", SOURCE, "release-push", "SKOPEO_FLAGS=--dest-tls-verify=false")
        yield address


@pytest.fixture
def hardware(node):  # noqa: F811
    node.control_dir = FAKE_CONTROL
    TpuHost(node.host_root, "v6e", 4)
    tt, furiosa = TtHost(node.host_root, "p150a", 2), FuriosaHost(node.host_root, count=2)
    node.mirror_nodes()
    with tt.beating(), furiosa.beating():
        yield


def test_pods_and_claims_outlast_helm_upgrade(first_release, registry, hardware, node, release):  # noqa: F811
    def polydra(*arguments):
        return release.kubectl("exec", "-c", "agent", "--", "polydra", *arguments)

    def claims():
        fields = ("driver", "uid", "namespace", "name", "state", "devices", "problem")
        listed = json.loads(polydra("claims", "-o", "json"))
        return sorted([one.get(field) for field in fields] for one in listed)

    def settle(*requests):
        pod = node.run_pod(*requests)
        residents.append((pod, pod.container["containerID"], pod.run(LOOK)))

    def replace(version, *command):
        before = claims(), node.setups()
        release.helm(*command, *WAIT)
        release.wait_until_rolled_out()
        assert polydra("--version").split() == ["polydra", version]
        assert (claims(), node.setups()) == before
        assert list(STATE.glob("drivers/*/damaged/*")) == []
        for pod, container, seen in residents:
            assert (pod.container["containerID"], pod.run(LOOK)) == (container, seen)
        settle(request())

    release.make_namespace()
    release.install(
        *WAIT,
        chart=first_release / "packaging/helm/polydra",
        hostPaths={"root": str(node.host_root)},
        backends={"fake": {"chips": 8}},
        controller={"enabled": True, "replicas": 1},
    )
    assert polydra("--version").split() == ["polydra", "0.1.0"]
    residents = []
    settle(request(count=2))
    settle(request("a", TPU, count=None), request("b", TT), request("c", FURIOSA))
    assert [one[4] for one in claims()] == ["prepared"] * 4

    version = run(SOURCE / "packaging/version").strip()
    upgrade = ("upgrade", "polydra", f"oci://{registry}/charts/polydra", "--plain-http")
    replace(version, *upgrade, "--reuse-values")
    settle(request("b", TT), request("c", FURIOSA))
    replace("0.1.0", "rollback", "polydra")
    replace(version, *upgrade, "--reset-then-reuse-values", "--set=image.tag=,image.architecture=")

    # The runtime reads each claim's spec again, whichever release wrote it.
    for pod, _, seen in residents:
        pod.restart_container()
        differences = set(pod.run(LOOK).splitlines()) ^ set(seen.splitlines())
        assert not differences, f"{pod.name} has lost or gained {sorted(differences)}"
        pod.delete()
    wait_until_equal(node.leftovers, [])
    assert claims() == []
