"""The plugin's cordon, drain, reset and uncordon, and the controller's repair and Node condition.

The agent is real. The tests play the kubelet and Kubernetes' own controllers.
"""

import json
import signal
import subprocess
from contextlib import closing

import pytest
import yaml
from harness.api import SLICES
from harness.api_server import write_kubeconfig
from harness.build import SOURCE
from harness.chart import CHART
from harness.kubectl_plugin import PLUGIN, kubectl_polydra
from harness.node import FAKE, Node
from harness.program import clean_environment
from harness.proxy import Answer
from harness.tenant import PODS, reserve
from harness.waiting import wait_for, wait_until_equal

RBAC = "/apis/rbac.authorization.k8s.io/v1"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
COVERED = ["chip-0", "chip-0-part-0", "chip-0-part-1"]


def credentials(root, server, user, group="people"):
    pem = str(server.authority.issue(user, group))
    cluster = {"server": server.url, "certificate-authority": str(server.authority.certificate)}
    keys = {"client-certificate": pem, "client-key": pem}
    return write_kubeconfig(root / f"{user}.conf", cluster, keys)


def wait_until_granted(api, user, groups, **attributes):
    spec = {"user": user, "groups": groups, "resourceAttributes": attributes}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: api.create(reviews, {"spec": spec})["status"]["allowed"])


@pytest.fixture
def ana(root, server):
    """The kubeconfig of a user who has the example's permissions, and no more."""
    example = SOURCE / "packaging/examples/device-maintainer.yaml"
    for one in yaml.safe_load_all(example.read_text()):
        scope = "/namespaces/default" if "namespace" in one["metadata"] else ""
        server.api.ensure(f"{RBAC}{scope}/{one['kind'].lower()}s", one)
    for resource, verb in (("nodes", "patch"), ("events", "get")):
        wanted = {"resource": resource, "verb": verb, "namespace": "default"}
        wait_until_granted(server.api, "ana", ["device-maintainers"], **wanted)
    return credentials(root, server, "ana", "device-maintainers")


def as_controller_of(root, server, *jobs):
    """The flag for credentials with what the chart grants these jobs."""
    name = "-".join(jobs).replace("_", "-")
    by_job = yaml.safe_load((CHART / "files/controller-permissions.yaml").read_text())
    rules = [rule for job in ("always", *jobs) for rule in by_job[job]["cluster"]]
    server.api.ensure(f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
    binding = {
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": name}],
    }
    server.api.ensure(f"{RBAC}/clusterrolebindings", binding)
    wait_until_granted(server.api, name, [], resource="events", verb="create")
    return f"--kubeconfig={credentials(root, server, name)}"


class Running:
    """A command of the plugin that goes on while the test acts."""

    def __init__(self, kubeconfig, *arguments):
        self._output = kubeconfig.with_name(f"{arguments[0]}.out")
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [PLUGIN, *arguments],
                env=clean_environment({"KUBECONFIG": str(kubeconfig)}),
                stdout=output,
                stderr=output,
            )

    @property
    def output(self):
        return self._output.read_text()

    def wait_for(self, text):
        wait_for(lambda: text in self.output, repr(text))

    def close(self):
        self.process.kill()
        self.process.wait()
        print(self.output)


class Tenant:
    """A running pod with a claim."""

    def __init__(self, node, device, *, prepared=True):
        self.node, self.claim = node, node.claim(device)
        self.name = reserve(node, self.claim)
        self.path = f"{PODS}/{self.name}"
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        node.api.patch(f"{self.path}/status", {"status": status})
        if prepared:
            node.kubelet().prepare(self.claim)

    def is_evicted(self):
        return "deletionTimestamp" in self.node.api.get(self.path)["metadata"]

    def leave(self):
        self.node.api.delete(f"{self.path}?gracePeriodSeconds=0")
        self.node.delete_claim(self.claim)

    def protect(self):
        """Returns the path of a disruption budget that keeps it."""
        api, labels = self.node.api, {"app": self.name}
        api.patch(self.path, {"metadata": {"labels": labels}})
        expression = {"key": "app", "operator": "In", "values": [self.name]}
        spec = {"minAvailable": 1, "selector": {"matchExpressions": [expression]}}
        api.create(BUDGETS, {"metadata": {"name": self.name}, "spec": spec})
        status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1}
        api.patch(f"{BUDGETS}/{self.name}/status", {"status": status})
        return f"{BUDGETS}/{self.name}"


def node_object(node):
    return node.api.get(f"/api/v1/nodes/{node.name}")


def annotations(node):
    return node_object(node)["metadata"].get("annotations", {})


def cordon_of(node, device):
    texts = [one["metadata"]["annotations"]["polydra.dev/devices"] for one in node.slices()]
    (state,) = (one for text in texts for one in json.loads(text) if one["name"] == device)
    return state.get("cordon", {})


def serve_cards(node):
    node.install("fake", chips=2, partitions=2)
    node.start().wait_until_ready()
    return node


@pytest.fixture
def cards(node):
    return serve_cards(node)


def test_a_drain_respects_a_budget_spares_other_pods_and_lets_a_reset_follow(cards, ana):
    guarded = Tenant(cards, "chip-0-part-0")
    starting = Tenant(cards, "chip-0-part-1", prepared=False)
    monitor = Tenant(cards, {"device": "chip-0", "adminAccess": True}, prepared=False)
    neighbour = Tenant(cards, "chip-1")
    budget = guarded.protect()
    cards.tell_chip("chip-0", "unhealthy")
    refused = kubectl_polydra(ana, "reset", cards.name, "chip-0")
    assert (refused.returncode, "Trying again" in refused.stderr) == (1, False)
    assert "drain the device first" in refused.stderr

    late = kubectl_polydra(
        ana, "drain", cards.name, "chip-0", "--reason=RMA", "--timeout=2s", "--grace-period=7"
    )
    assert (late.returncode, "was not drained within 2 s" in late.stderr) == (1, True)
    kept = f"pod default/{guarded.name} is kept by the disruption budget {guarded.name} (healthy"
    assert (late.stdout.count(kept), kept in late.stderr) == (1, True)
    assert f"{starting.name} is evicted; it has no controller" in late.stdout
    assert cards.api.get(starting.path)["metadata"]["deletionGracePeriodSeconds"] == 7
    assert not guarded.is_evicted()

    with closing(Running(ana, "drain", cards.name, "chip-0")) as drain:
        drain.wait_for(kept)
        cards.api.delete(budget)
        wait_for(guarded.is_evicted)
        starting.leave()
        cards.api.delete(f"{guarded.path}?gracePeriodSeconds=0")
        drain.wait_for(f"claim default/{guarded.claim.name} is still reserved")
        cards.delete_claim(guarded.claim)
        assert drain.process.wait(30) == 0
    assert not monitor.is_evicted() and not neighbour.is_evicted()
    assert {"by": "ana", "reason": "RMA"}.items() <= cordon_of(cards, "chip-0").items()

    with closing(Running(ana, "reset", cards.name, "chip-0")) as reset:
        reset.wait_for("Trying again")
        cards.kubelet().unprepare(guarded.claim)
        assert (reset.process.wait(30), "chip-0 is reset" in reset.output) == (0, True)
    wait_for(lambda: "unhealthy" not in str(cards.devices()), "the reset to cure the chip")
    assert kubectl_polydra(ana, "uncordon", cards.name, "chip-0").returncode == 0
    assert (cards.taints(), annotations(cards)) == ({}, {})


def test_a_drain_stops_when_someone_uncordons_the_device(cards, ana):
    tenant = Tenant(cards, "chip-0")
    tenant.protect()
    with closing(Running(ana, "drain", cards.name, "chip-0")) as drain:
        drain.wait_for("is kept by the disruption budget")
        cards.command("devices", "uncordon", "chip-0")
        assert drain.process.wait(30) == 1
        assert "someone has uncordoned chip-0" in drain.output


def test_a_drain_evicts_neither_a_pod_that_comes_back_nor_one_of_another_node(cards, ana):
    first = Tenant(cards, "chip-0")
    with closing(Running(ana, "drain", cards.name, "chip-0")) as drain:
        wait_for(first.is_evicted)
        replacement = reserve(cards, first.claim)
        cards.api.delete(f"{first.path}?gracePeriodSeconds=0")
        assert drain.process.wait(30) == 1
        assert f"{replacement} has got the device during the drain, since it shares" in drain.output

    claim, name = cards.claim("chip-1"), cards.name
    cards.name = "elsewhere"
    stranger = reserve(cards, claim)
    cards.name = name
    result = kubectl_polydra(ana, "drain", cards.name, "chip-1", "--timeout=1s")
    assert f"the pod {stranger}, which is not on the node" in result.stderr
    for pod in (replacement, stranger):
        assert "deletionTimestamp" not in cards.api.get(f"{PODS}/{pod}")["metadata"]


def test_a_cordon_returns_only_once_the_scheduler_can_see_it(node, proxy, ana):
    serve_cards(node)
    holder = Tenant(node, "chip-0")
    proxy.rule = lambda seen: Answer(500, "{}") if seen.writes_slice else None
    result = kubectl_polydra(ana, "drain", node.name, "chip-0", "--timeout=1s")
    assert ("have not shown it within 1 s" in result.stderr, holder.is_evicted()) == (True, False)
    proxy.rule = lambda _: None
    assert kubectl_polydra(ana, "cordon", node.name, "chip-0").returncode == 0
    assert node.taints() == dict.fromkeys(COVERED, "cordoned:NoSchedule")


def test_a_command_that_cannot_work_says_why_at_once(cards, ana, root, server):
    def error_of(kubeconfig, *arguments):
        result = kubectl_polydra(kubeconfig, *arguments, timeout=20)
        assert (result.returncode, annotations(cards)) == (1, {})
        return result.stderr

    refusal = error_of(credentials(root, server, "tenant"), "drain", cards.name, "chip-0")
    assert "tenant has no RBAC permission to get nodes, patch nodes, get events in" in refusal
    assert f"the nearest is {cards.name}" in error_of(ana, "cordon", cards.name + "x", "chip-0")
    assert "the nearest is chip-1" in error_of(ana, "cordon", cards.name, "chip1")
    assert kubectl_polydra(ana, "drain", cards.name, "chip-0", "--timeout=soon").returncode == 2
    cards.agent.kill()
    for one in cards.slices():
        cards.api.patch(f"{SLICES}/{one['metadata']['name']}", {"metadata": {"annotations": None}})
    assert "is too old for this command" in error_of(ana, "cordon", cards.name, "chip-0")


def test_without_an_answer_a_reset_is_withdrawn_and_a_cordon_stays(cards, ana):
    cards.agent.kill()
    late = kubectl_polydra(ana, "reset", cards.name, "chip-0", "--timeout=1s")
    assert (late.returncode, "is withdrawn" in late.stderr, annotations(cards)) == (1, True, {})
    with closing(Running(ana, "reset", cards.name, "chip-0")) as reset:
        wait_for(lambda: annotations(cards))
        reset.process.send_signal(signal.SIGINT)
        assert (reset.process.wait(30), annotations(cards)) == (130, {})
    late = kubectl_polydra(ana, "cordon", cards.name, "chip-0", "--timeout=1s")
    assert (late.returncode, "stays on the Node" in late.stderr) == (1, True)
    cards.start()
    cards.wait_for_taints(dict.fromkeys(COVERED, "cordoned:NoSchedule"))


@pytest.fixture
def other(root, node):
    """A second node. Earlier tests' slices are removed, since their faults would take the slot."""
    node.api.delete(SLICES)
    (root / "b").mkdir(mode=0o755)
    with closing(Node(root / "b", node.api, f"{node.name}-b")) as other:
        node.api.create("/api/v1/nodes", {"metadata": {"name": other.name}})
        yield serve_cards(other)


def condition_of(node):
    conditions = node_object(node)["status"].get("conditions", [])
    return [(c["status"], c["message"]) for c in conditions if c["type"] == "AcceleratorsUnhealthy"]


@pytest.mark.concurrency
def test_repairs_take_turns_outlast_a_leader_and_leave_a_relapse_to_a_person(
    root, server, node, other, controllers, ana
):
    flags = [
        as_controller_of(root, server, "repair", "node_condition"),
        *(f"--{job}-enabled=false" for job in ("eviction", "configs", "rollouts")),
        *("--repair-enabled=true", "--repair-unhealthy-seconds=0", "--repair-healthy-seconds=1"),
    ]

    def wait_for_phase(where, phase):
        labels = {"node": where.name, "driver": FAKE, "device": "chip-0", "phase": phase}
        wait_for(lambda: controller.metric("polydra_controller_repairs", **labels) == [1], phase)

    def ended(outcome):
        return controller.metric("polydra_controller_repairs_total", outcome=outcome)

    serve_cards(node)
    holder, neighbour = Tenant(node, "chip-0-part-1"), Tenant(node, "chip-1")
    budget = holder.protect()
    controller = controllers.start(*flags, wait_for="repair")
    wait_until_equal(lambda: condition_of(node), [("False", "No accelerator is unhealthy")])
    node.tell_chip("chip-1", "degraded")
    node.tell_chip("chip-0", "unhealthy")
    wait_for_phase(node, "draining")
    wait_until_equal(lambda: condition_of(node), [("True", f"Unhealthy: {FAKE}/chip-0 (cordoned)")])
    other.tell_chip("chip-0", "unhealthy")
    wait_for_phase(other, "waiting")

    controller.kill()
    controller = controllers.start(*flags, wait_for="repair")
    wait_for_phase(other, "waiting")
    assert (holder.is_evicted(), cordon_of(other, "chip-0")) == (False, {})
    node.api.delete(budget)
    wait_for(holder.is_evicted)
    node.kubelet().unprepare(holder.claim)
    holder.leave()
    wait_until_equal(lambda: ended("returned"), [2])
    assert (other.taints(), "chip-0" in node.taints(), neighbour.is_evicted()) == ({}, False, False)
    assert node.agent.log.count("chip-0 is reset") == 1

    node.tell_chip("chip-0", "unhealthy")
    wait_for_phase(node, "needs-person")
    wait_for(lambda: "has relapsed" in cordon_of(node, "chip-0").get("reason", ""))
    controller.wait_for_log("RepairNeedsPerson: .* stays cordoned for a person: it has relapsed")
    # It takes no slot. A chip that has vanished fails its reset.
    node.tell_chip("chip-1", None)
    other.tell_chip("chip-1", "gone")
    wait_for(lambda: "chip-1 is gone" in cordon_of(other, "chip-1").get("reason", ""))
    assert ended("needs-person") == [2]

    assert kubectl_polydra(ana, "uncordon", node.name, "chip-0").returncode == 0
    wait_for(lambda: '"overruled"' in "".join(annotations(node).values()))
    assert cordon_of(node, "chip-0") == {}
    node.tell_chip("chip-0", None)
    wait_until_equal(lambda: annotations(node), {})
    assert "labels" not in node_object(node)["metadata"]

    node.agent.kill()
    node.api.delete(f"{SLICES}?fieldSelector=spec.nodeName={node.name}")
    wait_until_equal(lambda: condition_of(node), [])
    assert "forbidden" not in controller.log


def test_without_its_permissions_the_condition_warns_once_and_the_other_jobs_run(
    root, server, controllers
):
    off = ("--configs-enabled=false", "--rollouts-enabled=false")
    controller = controllers.start(
        as_controller_of(root, server, "eviction"), *off, wait_for="eviction"
    )
    controller.wait_for_log("no RBAC permission to list nodes, watch nodes, patch nodes/status, so")
    assert controller.log.count("node_condition:") == 1
    assert set(controller.metric("polydra_controller_cache_current")) == {1}
