"""Tenants' objects that are valid but large, with the jobs that read all pods, claims and Jobs."""

import pytest
from harness.node_pools import tpu_pod_spec, wait_for_pools
from harness.tainting import Scene, taint

MB = 1 << 20


@pytest.fixture
def scene(server, controllers):
    scene = Scene(server.api, controllers.namespace)
    yield scene
    scene.close()


@pytest.mark.soak
def test_memory_does_not_depend_on_them(start, gke, tenant, scene):
    """Parsed whole, one of these pods or Jobs takes over 20 MB, and a claim's labels 5 MB."""
    watching = start()
    before = watching.peak_memory()
    large = tpu_pod_spec()
    large["containers"][0]["args"] = [""] * 400_000
    labels = {"metadata": {"labels": {f"k{number}": "" for number in range(30_000)}}}
    holders = [scene.holder(f"holder-{number}") for number in range(3)]
    for holder in holders:
        tenant.api.patch(holder.path, labels)
        tenant.api.patch(holder.claim_path, labels)
        bound = {**large, "nodeName": scene.node}
        tenant.api.create(tenant.pods, {"metadata": {"generateName": "large-"}, "spec": bound})
    wait_for_pools(gke, tenant.submit("large", large))
    scene.publish("holder-0", taint())
    holders[0].wait_until_evicted()
    assert watching.peak_memory() - before < 8 * MB
    watching.kill()

    scene.publish("holder-1", taint())
    listing = start()
    holders[1].wait_until_evicted()
    assert listing.peak_memory() - before < 8 * MB
    assert holders[2].is_untouched()


@pytest.mark.parametrize("count", [600, 5000], ids=["in all", "in one field"])
def test_a_pod_that_is_too_large_to_keep_is_told_so(start, gke, tenant, count):
    start()
    tenant.submit("large", labels={f"k{number}": "" for number in range(count)})
    tenant.wait_for_event("large-0", "more than 64 KiB of memory")
    wait_for_pools(gke, tenant.submit("usual"))
