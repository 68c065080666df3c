"""The API server accepts the shipped examples, which includes compiling their selectors."""

import pytest
import yaml
from harness.build import SOURCE

GROUP = "/apis/resource.k8s.io/v1"
PATHS = {
    "DeviceClass": f"{GROUP}/deviceclasses",
    "ResourceClaimTemplate": f"{GROUP}/namespaces/default/resourceclaimtemplates",
}


@pytest.mark.parametrize("vendor", ["tt", "furiosa"])
def test_classes_and_claims_are_valid_and_refer_to_each_other(server, vendor):
    files = (SOURCE / "packaging/examples" / vendor).glob("*.yaml")
    items = [item for file in files for item in yaml.safe_load_all(file.read_text())]
    stored = {
        kind: {
            item["metadata"]["name"]: server.api.create(
                f"{path}?dryRun=All&fieldValidation=Strict", item
            )
            for item in items
            if item["kind"] == kind
        }
        for kind, path in PATHS.items()
    }
    templates = stored["ResourceClaimTemplate"]
    for template in templates.values():
        (request,) = template["spec"]["spec"]["devices"]["requests"]
        assert request["exactly"]["deviceClassName"] in stored["DeviceClass"]
    pods = [item["spec"] for item in items if item["kind"] == "Pod"]
    assert {pod["resourceClaims"][0]["resourceClaimTemplateName"] for pod in pods} == set(templates)
    if vendor == "tt":
        assert all("hugepages-1Gi" in pod["containers"][0]["resources"]["limits"] for pod in pods)
