"""`kubectl polydra devices` and `why`, on real agents' slices. The test plays the scheduler."""

import json
import threading
import uuid

import pytest
from harness.api import RESOURCE, SLICES
from harness.api_server import write_kubeconfig
from harness.furiosa_host import FuriosaHost
from harness.kubectl_plugin import kubectl_polydra
from harness.kubelet import Claim, Refused
from harness.proxy import Proxy
from harness.tainting import CLASSES, rules_have_selectors, rules_path, selectors
from harness.waiting import wait_for

RBAC = "/apis/rbac.authorization.k8s.io/v1"
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available"}


class Team:
    """A namespace, and a node whose backend has a driver name that no other test has."""

    def __init__(self, node, server):
        self.node, self.server, self.api = node, server, node.api
        self.name = node.name.replace("node", "team")
        self.driver = f"{self.name}.example.com"
        self.core = f"/api/v1/namespaces/{self.name}"
        self.dra = f"{RESOURCE}/namespaces/{self.name}"
        self.made = []
        self.api.create("/api/v1/namespaces", {"metadata": {"name": self.name}})
        self.api.create(f"{self.core}/serviceaccounts", {"metadata": {"name": "default"}})
        self.patch_node({"metadata": {"labels": {"team": self.name}}, "spec": {"taints": None}})
        self.patch_node(
            {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, "/status"
        )

    def patch_node(self, patch, part=""):
        self.api.patch(f"/api/v1/nodes/{self.node.name}{part}", patch)

    def create(self, collection, name, **fields):
        self.made.append(f"{collection}/{name}")
        return self.api.create(collection, {"metadata": {"name": name}, **fields})

    def serve(self, backend, devices, **settings):
        self.node.install(backend, driver_name=self.driver, **settings)
        self.node.start()
        self.node.wait_for_devices(devices, self.driver)

    def attribute(self, name):
        return f'device.attributes["{self.driver}"].{name}'

    def device_class(self, unit, name=None, **spec):
        name = name or f"{unit}.{self.driver}"
        own = selectors(
            f'device.driver == "{self.driver}"', f'{self.attribute("unit")} == "{unit}"'
        )
        self.create(CLASSES, name, spec={"selectors": own, **spec})
        return name

    def rule(self, selector):
        taint = {"key": "example.com/broken", "effect": "NoSchedule"}
        selector = {"driver": self.driver, **selector}
        self.create(
            rules_path(self.api), self.name, spec={"deviceSelector": selector, "taint": taint}
        )

    def pod(self, limits=None, **spec):
        name = f"pod-{uuid.uuid4().hex[:6]}"
        container = {"name": "main", "image": "none", "resources": {"limits": limits}}
        spec = {"containers": [container], "nodeSelector": {"team": self.name}, **spec}
        self.create(f"{self.core}/pods", name, spec=spec)
        if "nodeName" not in spec:
            self.api.patch(
                f"{self.core}/pods/{name}/status", {"status": {"conditions": [UNSCHEDULABLE]}}
            )
        return name

    def waiting(self, class_name, devices=None, **request):
        """A pod with a claim of its own."""
        name = f"claim-{uuid.uuid4().hex[:6]}"
        requests = [{"name": "r", "exactly": {"deviceClassName": class_name, **request}}]
        spec = {"devices": {"requests": requests, **(devices or {})}}
        self.create(f"{self.dra}/resourceclaims", name, spec=spec)
        return self.pod(resourceClaims=[{"name": "own", "resourceClaimName": name}])

    def holder(self, device, config=(), phase="Running"):
        """Returns the pod's name and its claim."""
        name = f"claim-{uuid.uuid4().hex[:6]}"
        spec = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "any"}}]}}
        claim = self.create(f"{self.dra}/resourceclaims", name, spec=spec)["metadata"]
        entry = {"name": "own", "resourceClaimName": name}
        pod = self.pod(nodeName=self.node.name, resourceClaims=[entry])
        started = {"type": "PodReadyToStartContainers", "status": str(phase == "Running")}
        status = {"phase": phase, "conditions": [started]}
        uid = self.api.patch(f"{self.core}/pods/{pod}/status", {"status": status})["metadata"][
            "uid"
        ]
        result = {"request": "r", "driver": self.driver, "pool": self.node.name, "device": device}
        status = {
            "allocation": {"devices": {"results": [result], "config": list(config)}},
            "reservedFor": [{"resource": "pods", "name": pod, "uid": uid}],
        }
        self.api.patch(f"{self.dra}/resourceclaims/{name}/status", {"status": status})
        return pod, Claim(claim["uid"], name, self.name)

    def event(self, path, reason, message):
        about = self.api.get(path)
        names = {key: about["metadata"][key] for key in ("namespace", "name", "uid")}
        involved = {"kind": about["kind"], **names}
        name = uuid.uuid4().hex
        self.create(
            f"{self.core}/events", name, involvedObject=involved, reason=reason, message=message
        )

    def tenant(self):
        """A kubeconfig that may read all of the namespace, and nothing else."""
        rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}
        self.create(f"{RBAC}/namespaces/{self.name}/roles", "reader", rules=[rule])
        self.create(
            f"{RBAC}/namespaces/{self.name}/rolebindings",
            "reader",
            roleRef={"kind": "Role", "name": "reader"},
            subjects=[{"kind": "ServiceAccount", "name": "default"}],
        )
        pods = {"namespace": self.name, "verb": "get", "resource": "pods"}
        self.api.wait_until_allowed(
            f"system:serviceaccount:{self.name}:default", resourceAttributes=pods
        )
        token = self.api.create(f"{self.core}/serviceaccounts/default/token", {})["status"]["token"]
        authority = str(self.server.authority.certificate)
        cluster = {"server": self.server.url, "certificate-authority": authority}
        return write_kubeconfig(self.node.root / "tenant.conf", cluster, {"token": token})

    def run(self, *arguments, kubeconfig=None):
        return kubectl_polydra(kubeconfig or self.api.kubeconfig, "-n", self.name, *arguments)

    def devices(self, *flags):
        result = self.run("devices", "-l", f"team={self.name}", "-o", "json", *flags)
        return {device["name"]: device for device in json.loads(result.stdout)}

    def expect(self, pod, causes, *words, kubeconfig=None):
        answer = json.loads(self.run("why", pod, "-o", "json", kubeconfig=kubeconfig).stdout)
        assert " ".join(finding["cause"] for finding in answer["findings"]) == causes
        text = self.run("why", pod, kubeconfig=kubeconfig).stdout
        assert [word for word in words if word not in text] == []


@pytest.fixture
def team(node, server):
    team = Team(node, server)
    yield team
    for path in team.made:
        if team.api.find(path):
            team.api.delete(f"{path}?gracePeriodSeconds=0")
    node.close()
    team.api.delete(f"{SLICES}?fieldSelector=spec.nodeName={node.name}")
    team.api.delete(f"/api/v1/nodes/{node.name}")


def test_a_dead_card_is_found_with_its_pods_and_why_explains_those_that_wait(team):
    node = team.node
    host = FuriosaHost(node.host_root, "one-socket")
    team.serve("furiosa", 30, health_interval_ms=100)
    cards = team.device_class("card")
    pods = [f"{team.name}/{team.holder(f'npu0-cores-{core}')[0]}" for core in range(6)]
    other, _ = team.holder("npu1-cores-0")
    waiting = team.waiting(cards)
    team.expect(waiting, "fragmented", "npu0-cores-0", pods[0], UNSCHEDULABLE["message"])
    misspelt = selectors(f'{team.attribute("prodct")} == "rngd"')
    team.expect(
        team.waiting(cards, selectors=misspelt), "selector-error", team.attribute("product")
    )
    by_product = selectors(f'{team.attribute("product")} == "warboy"')
    team.expect(team.waiting(cards, selectors=by_product), "no-match", 'are "rngd"')
    team.expect(team.waiting(cards + "x"), "missing-class", f"nearest is {cards}")
    team.expect(team.waiting(cards, count=3), "too-few")

    host.kill(0)
    found = wait_for(lambda: team.devices("--unhealthy"))
    assert (len(found), found["npu0"]["pods"]) == (15, sorted(pods))
    assert found["npu0"]["since"] and found["npu0"]["reason"]
    node.command("devices", "cordon", "npu0", "--reason", "RMA 4711")
    assert wait_for(lambda: team.devices("--cordoned"))["npu0"]["cordon"]["reason"] == "RMA 4711"
    table = team.run("devices", "-A", "--unhealthy", "--node", node.name).stdout
    assert max(map(len, table.splitlines())) <= 120
    assert table.count(node.name) == 1 and all(pod in table for pod in pods)
    index = team.attribute("index")
    on_first = team.waiting(team.device_class("partition"), selectors=selectors(f"{index} == 0"))
    team.expect(on_first, "cordoned", "npu0 is unhealthy", f"uncordon {node.name} npu0")

    by_cel = rules_have_selectors(team.api)
    team.rule({"selectors": selectors(f"{index} == 1")} if by_cel else {"device": "npu1"})
    assert [taint["rule"] for taint in team.devices()["npu1"]["taints"]] == [team.name]
    on_second = team.waiting(cards, selectors=selectors(f"{index} == 1"))
    team.expect(on_second, "tainted", f"DeviceTaintRule {team.name}")
    team.expect(other, "", "is Running")


@pytest.mark.alpha_gates_off
def test_with_default_gates_withheld_devices_and_missing_gates_are_explained(team):
    team.serve("fake", 2, chips=2, partitions=2)
    chips = team.device_class("chip", "fake.polydra.dev", extendedResourceName="polydra.dev/fake")
    holder, _ = team.holder("chip-1")
    team.node.tell_chip("chip-0", "unhealthy")
    assert wait_for(lambda: team.devices("--unhealthy"))["chip-0"]["withheld"] == "no-taints"
    team.expect(team.waiting(chips), "unhealthy", "chip-0 is unhealthy", f"{team.name}/{holder}")
    team.expect(
        team.waiting(team.device_class("partition")), "missing-gate", "DRAPartitionableDevices"
    )
    team.expect(team.pod({"polydra.dev/fake": 1}), "missing-gate", "DRAExtendedResource")
    team.expect(team.pod({"furiosa.ai/npu": 1}), "unknown-resource", "furiosa.ai/rngd")

    # An older agent's slice, and then a device plugin that runs as a service.
    team.node.agent.stop()
    path = f"{SLICES}/{team.node.slices(team.driver)[0]['metadata']['name']}"
    team.api.patch(path, {"metadata": {"annotations": None}})
    assert [(one["source"], one["pods"]) for one in team.devices().values()] == [
        ("taints", [f"{team.name}/{holder}"])
    ]
    team.api.patch(path, {"metadata": {"labels": None}})
    counts = {"capacity": {"google.com/tpu": "4"}, "allocatable": {"google.com/tpu": "3"}}
    team.patch_node({"status": counts}, "/status")
    user = team.pod({"google.com/tpu": 2}, nodeName=team.node.name)
    assert list(team.devices()) == ["google.com/tpu"]
    result = team.run("devices", "--unhealthy", "--node", team.node.name)
    assert ("3 of 4" in result.stdout, user in result.stdout) == (True, True)
    assert "only the Node's counts" in result.stderr
    team.expect(team.pod({"google.com/tpu": 2}), "unhealthy", user)


def test_the_request_timeout_ends_each_request_that_hangs(team):
    proxy, over = Proxy(team.server), threading.Event()
    cluster = {"server": proxy.url, "certificate-authority": str(team.server.authority.certificate)}
    kubeconfig = write_kubeconfig(team.node.root / "slow.conf", cluster, {"token": "any"})
    why = ("why", team.pod({"google.com/tpu": 1}))

    def hang(seen):
        if seen.path.startswith(("/api/v1/nodes", "/version")):
            over.wait()

    proxy.rule = hang
    try:
        for command in (("devices",), why):
            flags = ("-n", team.name, "--request-timeout=1s")
            result = kubectl_polydra(kubeconfig, *flags, *command, timeout=20)
            assert (result.returncode, "Timeout" in result.stderr) == (1, True)
    finally:
        over.set()
        proxy.stop()


def test_a_tenant_learns_all_that_its_namespace_shows(team):
    team.serve("fake", 2, chips=2)
    chips, tenant = (
        team.device_class("chip", extendedResourceName=f"{team.driver}/chip"),
        team.tenant(),
    )
    typo = {"source": "FromClaim", "opaque": {"driver": "fake", "parameters": {"note": "hi"}}}
    running, _ = team.holder("chip-0", [typo])
    team.expect(running, "ignored-parameters", f"opaque.driver to {team.driver}", kubeconfig=tenant)

    team.node.tell_chip("chip-1", "fail-prepare")
    stuck, claim = team.holder("chip-1", phase="Pending")
    with pytest.raises(Refused) as refusal:
        team.node.kubelet(team.driver).prepare(claim)
    team.event(f"{team.core}/pods/{stuck}", "FailedPrepareDynamicResources", str(refusal.value))
    team.expect(stuck, "prepare-failed", str(refusal.value), kubeconfig=tenant)
    waiting = team.pod({f"{team.driver}/chip": 1})
    team.expect(waiting, "exhausted", running, f"{stuck} (not started)")
    team.expect(team.waiting(chips), "unknown", "holds 2 devices", stuck, kubeconfig=tenant)
    for field, cause in (("resourceClaimName", "claim"), ("resourceClaimTemplateName", "template")):
        pod = team.pod(resourceClaims=[{"name": "own", field: "absent"}])
        team.expect(pod, f"missing-{cause}", kubeconfig=tenant)

    # No controller runs, so the test writes the quota's status and the Job's Event.
    hard = {
        f"{chips}.deviceclass.resource.k8s.io/devices": "0",
        f"requests.{team.driver}/chip": "0",
    }
    team.create(f"{team.core}/resourcequotas", "chips", spec={"hard": hard})
    team.api.patch(
        f"{team.core}/resourcequotas/chips/status", {"status": {"hard": hard, "used": hard}}
    )
    requests = [{"name": "r", "exactly": {"deviceClassName": chips}}]
    team.create(
        f"{team.dra}/resourceclaimtemplates",
        "one",
        spec={"spec": {"devices": {"requests": requests}}},
    )
    pod = team.pod(resourceClaims=[{"name": "own", "resourceClaimTemplateName": "one"}])
    team.expect(pod, "quota", "The ResourceQuota chips", kubeconfig=tenant)
    container = {
        "name": "main",
        "image": "none",
        "resources": {"limits": {f"{team.driver}/chip": 1}},
    }
    jobs = f"/apis/batch/v1/namespaces/{team.name}/jobs"
    team.create(
        jobs,
        "train",
        spec={"template": {"spec": {"containers": [container], "restartPolicy": "Never"}}},
    )
    team.event(f"{jobs}/train", "FailedCreate", "pods is forbidden")
    for name in ("train", "job/train"):
        team.expect(name, "quota", f"requests.{team.driver}/chip", "forbidden", kubeconfig=tenant)

    for arguments, status, words in (
        (["devices"], 1, "may not list ResourceSlices"),
        (["why", "nothing"], 1, "no pod or workload"),
        (["why"], 2, "POD"),
    ):
        result = team.run(*arguments, kubeconfig=tenant)
        assert (result.returncode, words in result.stderr) == (status, True)
    assert "there is no Node" in team.run("devices", "--node", "nowhere").stderr
