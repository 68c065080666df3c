"""docs/quotas.md: its commands, and each way of asking for devices against its quota."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import CLAIMS, ApiError
from harness.cluster import PODS, request
from harness.furiosa_host import FuriosaHost
from harness.guide import Guide, kubectl
from harness.kubectl_plugin import kubectl_polydra
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import TEMPLATES, Webhook

TPU, TT, FURIOSA = "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"
QUOTA = "/api/v1/namespaces/default/resourcequotas/devices"
DEVICES = ".deviceclass.resource.k8s.io/devices"
TOTAL = "devices of all sizes would add up to more than"


def refusal(node, *requests, dry_run=False):
    """Empty if the claim is admitted."""
    claim = {"metadata": {"generateName": "c-"}, "spec": {"devices": {"requests": requests}}}
    try:
        node.api.create(CLAIMS + "?dryRun=All" * dry_run, claim)
    except ApiError as error:
        return str(error)
    return ""


def used(node):
    usage = node.api.get(QUOTA)["status"]["used"]
    return {
        key.removesuffix(DEVICES): int(amount) for key, amount in usage.items() if amount != "0"
    }


def either(*alternatives):
    first_available = [
        {"name": f"a{n}", "deviceClassName": name, "count": count}
        for n, (name, count) in enumerate(alternatives)
    ]
    return {"name": "either", "firstAvailable": first_available}


def limited(node, limits, **spec):
    return node.create_pod(containers=[{"resources": {"limits": limits}}], **spec)


def total_is_checked():
    """Tries what the API server does to admit a claim, which a claim's dry run leaves out."""
    usage = json.dumps({"status": {"used": {FURIOSA + DEVICES: "9"}}})
    patch = ("--subresource=status", "--type=merge", f"--patch={usage}", "--dry-run=server")
    user = ("--as=system:apiserver", "--as-group=system:masters")
    command = ["kubectl", "patch", "resourcequota", "devices", *patch, *user]
    return TOTAL in subprocess.run(command, capture_output=True, text=True, check=False).stderr


@pytest.fixture
def guide(node, root):
    """Its first step has installed the policies and the quota."""
    guide = Guide("quotas.md", root)
    try:
        guide.run_step()
        # The API server loads policies once a second, so it may have one and still lack the next.
        wait_for(lambda: refusal(node, request(driver="unlisted"), dry_run=True), "the policies")
        wait_for(total_is_checked, "the policy on the total")
        yield guide
    finally:
        files = (f"-fpackaging/examples/quotas/{name}.yaml" for name in ("quota", "policies"))
        kubectl("delete", "--ignore-not-found", *files)
        wait_for(lambda: not refusal(node, request(driver="unlisted"), dry_run=True))


def test_no_claim_gets_round_the_quota_of_the_guide(node, guide):
    def cores_admitted(size):
        tries = (refusal(node, request(driver=f"{size}core.{FURIOSA}")) for _ in range(2))
        return size if "" in tries else 0

    # Half a card is left. Each of these fits in it, and the quota's own keys would let them all in.
    guide.finish()
    sizes = [4, *[2, 1, 1] * 4]
    with ThreadPoolExecutor(len(sizes)) as pool:
        cores = sum(pool.map(cores_admitted, sizes))
    while cores_admitted(1):
        cores += 1
    assert cores == 4

    broad = request(driver="any", where="true")
    assert "does not list the DeviceClass any" in refusal(node, request("a", TPU), broad)
    assert "does not list the DeviceClass any" in refusal(node, either((TPU, 1), ("any", 1)))
    amount = request(driver=TPU, capacity={"requests": {"shares": 3}})
    assert "equal shares" in refusal(node, amount)
    assert f"{TPU}{DEVICES}=32" in refusal(node, request(driver=TPU, count=None))
    assert not refusal(node, request(driver=TPU, count=3, adminAccess=True))
    assert not refusal(node, either((TT, 4), (TT, 2), (f"board.{TT}", 1)))
    assert used(node).items() >= {TPU: 3, TT: 4, f"board.{TT}": 1}.items()

    for unit in ("tray", "mesh"):
        assert f"{TOTAL} 8 of {TT}" in refusal(node, request(driver=f"{unit}.{TT}"))
    assert TOTAL in refusal(node, request(driver=TT, count=3))
    assert TOTAL in refusal(node, either((TT, 2), (f"board.{TT}", 1)))
    assert not refusal(node, request(driver=TT, count=2))

    # A lower quota is recorded although it is exceeded, and does not stop other hardware's claims.
    node.api.patch(QUOTA, {"spec": {"hard": {FURIOSA + DEVICES: "0"}}})
    wait_until_equal(lambda: node.api.get(QUOTA)["status"]["hard"][FURIOSA + DEVICES], "0")
    assert not refusal(node, request(driver=TPU))
    node.api.delete(CLAIMS)
    wait_until_equal(lambda: used(node), {})
    # Until the API server's cache has caught up, it refuses for the claims that are gone.
    halves = request(driver=f"4core.{FURIOSA}", count=2)
    assert f"{TOTAL} 0" in wait_for(
        lambda: "used: " not in (text := refusal(node, halves)) and (text or "admitted")
    )


def unprotecting(claim, user):
    """The complaint when that user removes the claim's finalizer; empty if it may."""
    patch = ("--type=merge", '--patch={"metadata": {"finalizers": null}}', "--dry-run=server")
    command = ["kubectl", "patch", "resourceclaim", claim, f"--as={user}", *patch]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


@pytest.fixture
def tenant(api):
    binding = "rolebinding", "tenant"
    kubectl("create", *binding, "--clusterrole=admin", "--user=tenant")
    try:
        api.wait_until_allowed(
            "tenant",
            resourceAttributes={"namespace": "default", "verb": "create", "resource": "pods"},
        )
        yield "tenant"
    finally:
        kubectl("delete", *binding)


def test_a_tenant_can_change_neither_the_quota_nor_the_namespace(tenant):
    for ask in (
        "delete quota",
        "patch quota",
        "patch quota --subresource=status",
        "patch ns/default",
        "update resourceclaims --subresource=status",
    ):
        command = ["kubectl", "auth", "can-i", f"--as={tenant}", *ask.split()]
        assert subprocess.run(command, capture_output=True, text=True, check=False).stdout == "no\n"


@pytest.fixture
def tpus(node):
    TpuHost(node.host_root, "v6e", 8)
    node.mirror_nodes()
    node.install("tpu")
    node.apply_example("tpu/deviceclass.yaml")
    node.serve(TPU)


def test_claims_and_every_kind_of_limit_share_the_quota(node, tpus, guide, controllers, tenant):
    quad = [{"matchAttribute": f"{TPU}/quad"}]
    claim = node.request_claim(request(driver=TPU, count=4), constraints=quad)
    holders = [node.create_pod(claim) for _ in range(2)]
    assert used(node)[TPU] == 4
    wait_for(lambda: node.api.get(f"{CLAIMS}/{claim}")["status"].get("allocation"))
    wait_for(lambda: "keeps its finalizer" in unprotecting(claim, tenant), "the policy")
    assert unprotecting(claim, "system:kube-scheduler") == ""
    is_1_34 = node.api.get("/version")["minor"] == "34"
    assert ("requests.google.com/tpu" in used(node)) != is_1_34

    def wait_for_refusal(pod):
        wait_for(lambda: "exceeded quota" in pod.events(), "the refusal of the pod's claim")

    # Four more chips are free. Later releases refuse these two pods themselves, or their claims.
    by_class = {f"deviceclass.resource.kubernetes.io/{TPU}": 2}
    if is_1_34:
        unconverted, ignored = limited(node, {"google.com/tpu": 2}), limited(node, by_class)
        wait_for_refusal(unconverted)
        why = kubectl_polydra(node.api.kubeconfig, "why", unconverted.name, f"--as={tenant}")
        assert "Cause: A quota" in why.stdout and "ResourceQuota devices" in why.stdout
        assert used(node)["requests.google.com/tpu"] == 2
        unconverted.delete()
        assert "vfio" not in ignored.wait_until_running().run("ls /dev")

    webhook = Webhook(controllers, "default", tpu_limits=True)
    try:
        webhook.start()
        converted = [limited(node, limits) for limits in ({"google.com/tpu": 2}, by_class)]
        for pod in converted:
            wait_for_refusal(pod)
        node.api.delete(f"{CLAIMS}/{claim}")
        for pod in holders:
            node.api.delete(f"{PODS}/{pod.name}")
        for pod in converted:
            pod.wait_until_running()
        assert used(node)[TPU] == 4
    finally:
        node.api.delete(TEMPLATES)
        webhook.close()


def test_priority_frees_no_claimed_device(node):
    node.install("fake", chips=1)
    node.apply_example("fake/device-class.yaml")
    node.serve()
    holder = limited(node, {"polydra.dev/fake": 1}).wait_until_running()
    urgent = {"priorityClassName": "system-cluster-critical"}
    by_claim = node.create_pod(node.request_claim(), **urgent)
    for pod in (by_claim, limited(node, {"polydra.dev/fake": 1}, **urgent)):
        wait_for(lambda pod=pod: "Preemption is not helpful" in pod.events(), "the verdict")
    assert "Preempted" not in holder.events()


# The node's resource outlives the plugin, and would hide a DeviceClass's of the same name.
@pytest.mark.alpha_gates_off
def test_the_quota_holds_for_a_device_plugin_and_on_default_gates(node, guide):
    guide.finish()
    FuriosaHost(node.host_root, count=2)
    node.mirror_nodes()
    node.config["mode"] = "device-plugin"
    node.install("furiosa")
    node.start()
    limited(node, {"furiosa.ai/rngd": 1}).wait_until_running()
    with pytest.raises(ApiError, match="exceeded quota: devices.*requests.furiosa.ai/rngd"):
        limited(node, {"furiosa.ai/rngd": 1})
    assert used(node) == {f"4core.{FURIOSA}": 1, "requests.furiosa.ai/rngd": 1}
