"""The two identities that an agent really has, with no more permissions than the docs list."""

import os
import shutil
from pathlib import Path

import yaml
from harness.api import CLAIMS, ApiError
from harness.build import SOURCE
from harness.waiting import wait_for

RBAC = "/apis/rbac.authorization.k8s.io/v1"
ACCOUNTS = "/api/v1/namespaces/kube-system/serviceaccounts"


def works_fully(node):
    pod = node.run_pod()
    node.tell_chip("chip-1", "degraded")
    node.wait_for_taints({"chip-1": "degraded:NoSchedule"})
    wait_for(node.events)
    node.tell_chip("chip-0", "degraded")
    wait_for(lambda: "DeviceDegraded" in pod.events())
    return pod


def test_a_service_account_is_found_as_in_a_pod(node):
    paths = {
        "ServiceAccount": ACCOUNTS,
        "ClusterRole": f"{RBAC}/clusterroles",
        "ClusterRoleBinding": f"{RBAC}/clusterrolebindings",
    }
    for item in yaml.safe_load_all((SOURCE / "packaging/examples/rbac.yaml").read_text()):
        try:
            node.api.create(paths[item["kind"]], item)
        except ApiError as error:
            assert error.status == 409
    access = {"verb": "list", "group": "resource.k8s.io", "resource": "resourceslices"}
    node.api.wait_until_allowed(
        "system:serviceaccount:kube-system:polydra", resourceAttributes=access
    )
    secrets = Path("/var/run/secrets/kubernetes.io/serviceaccount")
    secrets.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(os.environ["CLUSTER_DIR"], "pki/ca.crt"), secrets)
    # A pod's token names its node. From 1.36, writing a claim's status depends on that.
    bound = {"boundObjectRef": {"apiVersion": "v1", "kind": "Node", "name": node.name}}
    token = node.api.create(f"{ACCOUNTS}/polydra/token", {"spec": bound})["status"]["token"]
    (secrets / "token").write_text(token)
    del node.config["kubernetes"]["kubeconfig"]
    node.install("fake", chips=2)
    node.serve(KUBERNETES_SERVICE_HOST="10.96.0.1", KUBERNETES_SERVICE_PORT="443")
    pod = works_fully(node)
    wait_for(lambda: "devices" in node.api.get(CLAIMS)["items"][0]["status"])
    pod.delete()
    assert "answered 403" not in node.agent.log


def test_the_kubelets_own_kubeconfig_is_enough(node):
    node.config["kubernetes"]["kubeconfig"] = f"{os.environ['CLUSTER_DIR']}/kubelet.conf"
    node.install("fake", chips=2)
    node.serve()
    works_fully(node).delete()
    (refusal,) = (line for line in node.agent.log.splitlines() if "answered 403" in line)
    assert "claims get no status.devices" in refusal
