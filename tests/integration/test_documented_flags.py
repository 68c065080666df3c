"""Every copy of the flags in docs/kubernetes.md agrees with that page's table."""

import re

import pytest
import yaml
from harness.api_server import documented_flags
from harness.build import SOURCE

# The gate with which a scheduler lists DeviceTaintRules, and the version that it asks for.
RULES = {
    "1.33": ("DRADeviceTaints", "v1alpha3"),
    "1.34": ("DRADeviceTaints", "v1alpha3"),
    "1.35": ("DRADeviceTaintRules", "v1alpha3"),
    "1.36": ("DRADeviceTaintRules", "v1beta2"),
}


def as_flag(settings):
    return ",".join(f"{name}={str(value).lower()}" for name, value in settings.items())


@pytest.mark.parametrize("release", RULES)
def test_no_row_makes_the_scheduler_wait_for_an_api_that_is_not_served(release):
    gates, apis = documented_flags(release)
    gate, version = RULES[release]
    assert f"{gate}=true" in gates.split(",")
    assert f"resource.k8s.io/{version}=true" in apis.split(",")


def test_the_kind_cluster_has_the_flags_of_1_34():
    cluster = yaml.safe_load((SOURCE / "packaging/kind/cluster.yaml").read_text())
    flags = as_flag(cluster["featureGates"]), as_flag(cluster["runtimeConfig"])
    assert flags == documented_flags("1.34")


def test_the_kubeadm_example_has_the_flags_of_1_34():
    example = re.search(r"(?s)```yaml\n(.*?)```", (SOURCE / "docs/kubeadm.md").read_text())[1]
    cluster, kubelet = yaml.safe_load_all(example)
    gates, apis = documented_flags("1.34")

    def flags(program):
        return {one["name"]: one["value"] for one in cluster[program]["extraArgs"]}

    assert flags("apiServer") == {"feature-gates": gates, "runtime-config": apis}
    assert flags("controllerManager") == flags("scheduler") == {"feature-gates": gates}
    assert as_flag(kubelet["featureGates"]) == gates
