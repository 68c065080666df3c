"""The chart's admission policy for TPU limits, on a real API server."""

import pytest
from harness.api import ApiError
from harness.chart import Rendered
from harness.waiting import wait_for
from harness.wiring import container

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
PLURALS = {
    "ValidatingAdmissionPolicy": "validatingadmissionpolicies",
    "ValidatingAdmissionPolicyBinding": "validatingadmissionpolicybindings",
}


@pytest.fixture
def refusal(request, controllers):
    """Gives the refusal of a pod with these counts under a chart value, or "" if admitted."""
    api, namespace = controllers.api, controllers.namespace
    made = []
    for one in Rendered(
        "--kube-version=1.35.0", f"--set={request.param}", fullnameOverride=namespace
    ).objects:
        if one["metadata"]["name"] == f"{namespace}-tpu-limits":
            if one["kind"].endswith("Binding"):
                selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
                one["spec"]["matchResources"] = {"namespaceSelector": selector}
            api.create(f"{ADMISSION}/{PLURALS[one['kind']]}", one)
            made.append(f"{ADMISSION}/{PLURALS[one['kind']]}/{one['metadata']['name']}")

    def ask(main, init=None, name="google.com/tpu", **init_fields):
        def limits(count):
            return {"resources": {"limits": {name: count}}} if count is not None else {}

        spec = {
            "containers": [container("plain"), container(**limits(main))],
            "initContainers": [container("init", **limits(init), **init_fields)],
        }
        path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
        try:
            api.create(path, {"metadata": {"name": "pod"}, "spec": spec})
        except ApiError as error:
            return str(error)
        return ""

    wait_for(lambda: ask(3), "the policy to take effect")
    yield ask
    for path in made:
        api.delete(path)


@pytest.mark.parametrize("refusal", ["mode=dra"], indirect=True)
def test_counts_that_no_host_can_give_are_refused(refusal):
    for count in (None, 0, 1, "2", "4000m", 8):
        assert refusal(count) == ""
    for count in (3, 6, 16, "1k"):
        assert "container main asks for a number of TPU chips that no host" in refusal(count)
    assert "container init asks" in refusal(None, init=3)
    assert refusal(2, init=4) == ""
    assert refusal(3, name="example.com/other") == ""


@pytest.mark.parametrize("refusal", ["mode=device-plugin"], indirect=True)
def test_with_a_device_plugin_no_container_may_split_an_init_containers_block(refusal):
    assert "only Kubernetes can change; give both the same count" in refusal(2, init=4)
    for main, init in ((4, 4), (1, 4), (4, 2), (None, 4), (2, None)):
        assert refusal(main, init) == ""
    assert refusal(2, init=4, restartPolicy="Always") == ""


@pytest.mark.parametrize("refusal", ["hardened.enabled=true"], indirect=True)
def test_an_init_container_that_hardened_agents_would_misdescribe_is_refused(refusal):
    for main in (1, 2):
        assert "container init asks for more TPU chips than a later" in refusal(main, init=4)
    for main, init in ((4, 4), (4, 2), (None, 4), (2, None)):
        assert refusal(main, init) == ""
    assert refusal(2, init=4, restartPolicy="Always") == ""
