"""The test cluster is no kinder than a user's, and the documented flags let it schedule pods."""

import pytest
from harness.api_server import documented_flags


def names(flag):
    return {setting.removesuffix("=true") for setting in flag.split(",") if setting}


@pytest.mark.parametrize(
    "flags", ["documented", pytest.param("none", marks=pytest.mark.alpha_gates_off)]
)
def test_a_pod_runs_with_only_these_flags_and_the_default_retry_period(fake, api, flags):
    gates, apis = map(names, documented_flags() if flags == "documented" else ("", ""))
    kubelet = api.get(f"/api/v1/nodes/{fake.name}/proxy/configz")["kubeletconfig"]
    assert kubelet["syncFrequency"] == "1m0s"
    assert {gate for gate, is_on in kubelet.get("featureGates", {}).items() if is_on} == gates
    served = {
        one["groupVersion"] for group in api.get("/apis")["groups"] for one in group["versions"]
    }
    prerelease = {one for one in served if "alpha" in one or "beta" in one}
    assert {one for one in prerelease if "polydra.dev" not in one} == apis
    assert fake.run_pod().run("ls /dev/fake") == "0"
