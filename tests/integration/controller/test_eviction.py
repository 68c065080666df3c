"""Which pods a NoExecute taint evicts. A bare API server evicts none, so each eviction is ours."""

import functools
import json
import threading
import time
import uuid

import pytest
from harness.api import RESOURCE
from harness.api_server import write_kubeconfig
from harness.proxy import Answer, Proxy
from harness.tainting import Scene, events_about, rules_have_selectors, selectors, taint, toleration
from harness.waiting import wait_for, wait_until_equal

EVICTIONS = "polydra_controller_evictions_total"
PENDING = "polydra_controller_evictions_pending"
EVICTING = "Warning DeviceTaintManagerEviction"
SCHEDULED = "Warning DeviceTaintEvictionScheduled"
CANCELLED = "Normal DeviceTaintEvictionCancelled"
HOUR = 3600


@pytest.fixture
def scene(server, controllers):
    scene = Scene(server.api, controllers.namespace)
    yield scene
    scene.close()


@pytest.fixture
def relay(root, server):
    relay = Proxy(server)
    cluster = {"server": relay.url, "certificate-authority": str(server.authority.certificate)}
    relay.kubeconfig = write_kubeconfig(root / "relay.conf", cluster, {"token": server.token})
    yield relay
    relay.stop()


def start(controllers, relay=None):
    """Returns after a whole pass over all that exists by now."""
    flags = [f"--kubeconfig={relay.kubeconfig}"] if relay else []
    return controllers.start(*flags, "--node-condition-enabled=false", wait_for="eviction")


def touched(pods):
    return {pod.name for pod in pods if not pod.is_untouched()}


def tainted_holder(scene, name="pod", *tolerations, **options):
    scene.publish(name, taint())
    return scene.holder(name, *tolerations, **options)


def is_marking(request):
    return request.method == "PATCH" and "/status" in request.path


def test_an_eviction_is_explained_counted_and_bound_to_the_uid(scene, controllers, relay):
    scene.publish("pod")
    pod, neighbour = scene.holder("pod"), scene.holder("neighbour", devices=("pod/other",))
    ready = {"type": "Ready", "status": "True"}
    scene.api.patch(f"{pod.path}/status", {"status": {"conditions": [ready]}})
    controller = start(controllers, relay)
    assert {request.method for request in relay.seen} == {"GET"}
    scene.publish("pod", taint())
    pod.wait_until_evicted()

    cause = f"the device {scene.driver}/pod/chip has the taint example.com/broken=ecc:NoExecute"
    mark = pod.mark()
    assert (mark["status"], mark["reason"]) == ("True", "DeletionByDeviceTaintManager")
    assert cause in mark["message"]
    assert pod.events() == {EVICTING: f"Evicting, since {cause}"}
    stored = scene.api.get(pod.path)
    assert {one["type"] for one in stored["status"]["conditions"]} == {"Ready", "DisruptionTarget"}
    assert stored["metadata"]["deletionGracePeriodSeconds"] == 30
    wait_until_equal(lambda: controller.metric(EVICTIONS, source="slice"), [1])
    wait_until_equal(lambda: controller.metric(PENDING), [0, 0])
    deletions = [json.loads(one.body) for one in relay.seen if one.method == "DELETE"]
    assert [one["preconditions"] for one in deletions] == [{"uid": pod.uid}]
    assert neighbour.is_untouched()


def test_only_no_execute_in_a_pools_newest_generation_counts(scene, controllers):
    scene.publish("no-schedule", taint(effect="NoSchedule"))
    scene.publish("healed", taint())
    scene.publish("healed", generation=2)
    scene.publish("broke", generation=9)
    scene.publish("broke", taint(), generation=10)
    scene.publish("dropped", taint())
    scene.publish("dropped", generation=2, name="renamed")
    scene.publish("later", taint(age=-HOUR))
    names = ("no-schedule", "healed", "broke", "dropped", "later", "unpublished")
    pods = [scene.holder(name) for name in names]
    pods.append(scene.holder("second-device", devices=("healed/chip", "broke/chip")))
    start(controllers)
    assert touched(pods) == {"broke", "second-device"}


def test_only_a_live_pod_that_owns_and_holds_the_claim_is_touched(scene, controllers):
    stranger = str(uuid.uuid4())
    cases = {
        "victim": {},
        "ordinary": {"ordinary": True},
        "unbound": {"bound": False},
        "unowned": {"owner": ""},
        "owned-by-another": {"owner": stranger},
        "reserved-for-another": {"reserved_for": stranger},
        **{name: {} for name in ("succeeded", "failed", "terminating", "replaced")},
    }
    pods = {name: tainted_holder(scene, name, **options) for name, options in cases.items()}
    for phase in ("Succeeded", "Failed"):
        scene.api.patch(f"{pods[phase.lower()].path}/status", {"status": {"phase": phase}})
    scene.api.delete(pods["terminating"].path)
    scene.api.delete(f"{pods['replaced'].path}?gracePeriodSeconds=0")
    pods["replaced"] = scene.pod("replaced")
    pods["claimless"] = scene.pod("claimless")
    controller = start(controllers)
    assert touched(pods.values()) == {"victim", "terminating"}
    assert [name for name, pod in pods.items() if pod.mark() or pod.events()] == ["victim"]
    assert sum(controller.metric(EVICTIONS)) == 1


def test_tolerations(scene, controllers):
    spared = {
        "forever": [toleration()],
        "any-key": [toleration(key="")],
        "any-effect": [toleration(effect="")],
        "same-value": [toleration(operator="Equal", value="ecc")],
        "forever-wins": [toleration(0), toleration()],
        "huge": [toleration(2**63 - 1)],
        "not-yet": [toleration(2 * HOUR)],
        "short-one-is-for-another": [toleration(2 * HOUR), toleration(0, key="other")],
    }
    evicted = {
        "other-key": [toleration(key="other")],
        "other-value": [toleration(operator="Equal", value="heat")],
        "no-value": [toleration(operator="Equal")],
        "other-effect": [toleration(effect="NoSchedule")],
        "zero": [toleration(0)],
        "negative": [toleration(-(2**63))],
        "elapsed": [toleration(HOUR - 1)],
        "shortest-wins": [toleration(2 * HOUR), toleration(60, key="")],
    }
    scene.publish("one", taint(age=HOUR))
    scene.publish("two", taint(), taint(key="second"))
    pods = [
        scene.holder(name, *tolerations, devices=("one/chip",))
        for name, tolerations in (spared | evicted).items()
    ]
    pods.append(scene.holder("only-requested", toleration(), devices=("one/chip",), copied=False))
    pods.append(scene.holder("second-taint", toleration(), devices=("two/chip",)))
    controller = start(controllers)
    assert touched(pods) == {*evicted, "second-taint"}
    assert controller.metric(PENDING, state="waiting") == [2]


def test_seconds_count_from_the_taint_across_a_restart(scene, controllers):
    scene.publish("pod")
    pod = scene.holder("pod", toleration(HOUR + 3))
    first = start(controllers)
    earliest = int(time.time()) + 3
    scene.publish("pod", taint(age=HOUR))
    assert "To be evicted at 20" in wait_for(pod.events)[SCHEDULED]
    first.kill()
    start(controllers)
    pod.wait_until_evicted()
    assert time.time() >= earliest


def test_it_is_called_off_when_the_taint_the_rule_or_the_allocation_goes(scene, controllers):
    pods = [tainted_holder(scene, name, toleration(HOUR)) for name in ("taint", "allocation")]
    pods.append(scene.holder("rule", toleration(HOUR)))
    rule = scene.rule({"driver": scene.driver, "pool": "rule"})
    controller = start(controllers)
    assert controller.metric(PENDING, state="waiting") == [3]
    scene.publish("taint")
    freed = {"status": {"allocation": None, "reservedFor": None}}
    scene.api.patch(f"{pods[1].claim_path}/status", freed)
    scene.api.delete(f"{scene.rules}/{rule['name']}")
    wait_until_equal(lambda: [set(pod.events()) for pod in pods], [{SCHEDULED, CANCELLED}] * 3)
    assert controller.metric(PENDING) == [0, 0]
    assert controller.metric("polydra_controller_evictions_cancelled_total") == [3]
    assert not touched(pods)


def test_rules_select_by_names(scene, controllers):
    pods = [
        scene.holder(f"{pool}-{device}", devices=(f"{pool}/{device}",))
        for pool in "ab"
        for device in ("chip", "other")
    ]
    scene.rule(None)
    scene.rule({"driver": "other.example.com"})
    scene.rule({"driver": scene.driver}, effect="NoSchedule")
    rule = scene.rule({"driver": scene.driver, "pool": "a", "device": "chip"})
    controller = start(controllers)
    assert touched(pods) == {"a-chip"}
    assert f"from the DeviceTaintRule {rule['name']}" in pods[0].events()[EVICTING]
    assert controller.metric(EVICTIONS, source="rule") == [1]
    scene.rule({})
    for pod in pods:
        pod.wait_until_evicted()


def test_rules_select_by_class_and_cel_or_say_why_not(scene, controllers):
    if not rules_have_selectors(scene.api):
        pytest.skip("from Kubernetes 1.35, a DeviceTaintRule selects only by names")
    attributes = f'device.attributes["{scene.driver}"]'
    for name, index in (("zero", 0), ("one", 1), ("two", 2)):
        scene.publish(name, attributes={"index": {"int": index}})
    scene.publish("bare")
    pods = [scene.holder(name) for name in ("zero", "one", "two", "bare", "unpublished")]
    mine = {"driver": scene.driver}
    failing = scene.rule({**mine, "selectors": selectors(f"{attributes}.index == 1")})
    beyond = scene.rule({**mine, "selectors": selectors("isURL('https://a.test')")})
    classless = scene.rule(
        {"deviceClassName": scene.driver, "selectors": selectors(f"{attributes}.index < 2")}
    )
    controller = start(controllers)
    assert touched(pods) == {"one"}
    for rule, words in (
        (failing, f"{scene.driver}/bare/chip as an extended resource"),
        (failing, 'no such key: "index"'),
        (beyond, 'unknown function "isURL"'),
        (classless, f"there is no DeviceClass {scene.driver}"),
    ):
        assert words in events_about(scene.api, rule["uid"])["Warning SelectorNotEvaluated"]
    unusable = "polydra_controller_eviction_unusable_rules"
    assert controller.metric(unusable) == [3]
    scene.device_class(scene.driver, f"has({attributes}.index)")
    pods[0].wait_until_evicted()
    wait_until_equal(lambda: controller.metric(PENDING), [0, 0])
    assert touched(pods) == {"zero", "one"}
    assert controller.metric(unusable) == [2]


def test_nothing_is_done_on_the_word_of_a_stale_cache(scene, controllers, relay):
    pods = [tainted_holder(scene, name) for name in ("victim", "healed", "renewed", "freed")]
    pods += [scene.holder(name) for name in ("unruled", "reclassed")]
    replaced = tainted_holder(scene, "replaced")
    scene.publish("reclassed")
    scene.device_class(scene.driver, "true")
    rule = scene.rule({"driver": scene.driver, "pool": "unruled"})
    by_class = rules_have_selectors(scene.api)
    if by_class:
        scene.rule({"pool": "reclassed", "deviceClassName": scene.driver})
    lock, ended = threading.Lock(), threading.Event()

    @functools.cache
    def change_all_once():
        scene.publish("healed")
        scene.publish("renewed", generation=2)
        freed = {"status": {"allocation": None, "reservedFor": None}}
        scene.api.patch(f"{pods[3].claim_path}/status", freed)
        scene.api.delete(f"{scene.rules}/{rule['name']}")
        scene.device_class(scene.driver, "false")
        scene.api.delete(f"{replaced.path}?gracePeriodSeconds=0")
        pods.append(scene.pod("replaced"))

    def change_all_behind_silent_watches(request):
        if request.is_watch:
            ended.wait()
        elif f"/{scene.namespace}/resourceclaims/" in request.path:
            with lock:
                change_all_once()

    relay.rule = change_all_behind_silent_watches
    try:
        controller = start(controllers, relay)
        assert controller.metric(PENDING, state="due") == [7 if by_class else 6]
        assert touched(pods) == {"victim"}
    finally:
        ended.set()


def test_a_taint_that_goes_during_the_marking_spares_the_pod(scene, controllers, relay):
    pod = tainted_holder(scene)

    def heal(request):
        if is_marking(request):
            scene.publish("pod")

    relay.rule = heal
    start(controllers, relay)
    assert not pod.is_evicted()
    assert pod.mark()["status"] == "False"
    assert CANCELLED in pod.events()


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
def test_a_pod_replaced_at_the_last_moment_is_spared(scene, controllers, relay, method):
    pod = tainted_holder(scene)
    successors = []

    def replace(request):
        if request.method == method and request.path.startswith(pod.path) and not successors:
            scene.api.delete(f"{pod.path}?gracePeriodSeconds=0")
            successors.append(scene.pod("pod"))

    relay.rule = replace
    controller = start(controllers, relay)
    assert successors[0].is_untouched()
    assert sum(controller.metric(EVICTIONS)) == 0


def test_the_next_controller_finishes_or_undoes_a_killed_ones_work(scene, controllers, relay):
    unhealthy, healed, free = (
        tainted_holder(scene, name) for name in ("a-unhealthy", "b-healed", "c-free")
    )
    relay.rule = lambda request: (
        Answer(403, {"message": "a policy forbids it"})
        if request.method == "DELETE" and request.path != free.path
        else None
    )
    first = start(controllers, relay)
    assert free.is_evicted()
    assert "a policy forbids it" in first.log
    first.kill()
    assert [(pod.mark()["status"], pod.is_evicted()) for pod in (unhealthy, healed)] == [
        ("True", False)
    ] * 2
    scene.publish("b-healed")
    start(controllers)
    assert unhealthy.is_evicted()
    assert (healed.mark()["status"], healed.is_evicted()) == ("False", False)


def test_it_does_no_harm_beside_a_kubernetes_that_evicts_too(scene, controllers, relay):
    marked, raced = (tainted_holder(scene, name) for name in ("marked", "raced"))
    preempted = scene.holder("preempted")
    theirs = {"type": "DisruptionTarget", "status": "True", "message": "theirs"}
    for pod in (marked, preempted):
        scene.api.patch(f"{pod.path}/status", {"status": {"conditions": [theirs]}})

    def delete_first(request):
        if request.method == "POST" and raced.uid.encode() in request.body:
            scene.api.delete(raced.path)

    relay.rule = delete_first
    controller = start(controllers, relay)
    assert [pod.is_evicted() for pod in (marked, raced, preempted)] == [True, True, False]
    for pod in (marked, preempted):
        assert theirs.items() <= pod.mark().items()
    assert sum(controller.metric(EVICTIONS)) == 1
    assert controller.metric("polydra_controller_errors_total", reconciler="eviction") == [0]


@pytest.mark.parametrize("hidden", ["rules", "all"])
def test_it_runs_without_an_api_and_takes_it_up_later(scene, controllers, relay, hidden):
    path = scene.rules.rpartition("/")[0] if hidden == "rules" else "/apis/resource.k8s.io/"
    if path == RESOURCE:
        pytest.skip("from Kubernetes 1.37, DeviceTaintRules have no API version of their own")
    by_slice, by_rule = tainted_holder(scene), scene.holder("ruled")
    scene.rule({"driver": scene.driver, "pool": "ruled"})
    relay.rule = lambda request: Answer(404) if request.path.startswith(path) else None
    start(controllers, relay).wait_until_ready()
    assert touched([by_slice, by_rule]) == ({"pod"} if hidden == "rules" else set())
    relay.rule = lambda _: None
    for pod in (by_slice, by_rule):
        pod.wait_until_evicted()


@pytest.mark.older_apis
def test_it_reads_the_oldest_api(scene, controllers, relay):
    victim = tainted_holder(scene, "victim")
    tolerant = tainted_holder(scene, "tolerant", toleration(), copied=False)
    newer = ("/apis/resource.k8s.io/v1", "/apis/resource.k8s.io/v1beta2")
    relay.rule = lambda request: Answer(404) if request.path in newer else None
    start(controllers, relay)
    assert any("/v1beta1/resourceslices" in request.path for request in relay.seen)
    assert touched([victim, tolerant]) == {"victim"}


def test_it_can_be_switched_off(scene, controllers):
    controller = controllers.start("--eviction-enabled=false", "--election-enabled=true")
    controller.wait_for_log("info leading")
    controller.wait_until_ready()
    assert controller.metric("polydra_controller_passes_total", reconciler="eviction") == []


@pytest.mark.concurrency
def test_one_rule_evicts_many_pods_each_once(scene, controllers):
    controller = start(controllers)
    pods = [scene.holder(f"pod-{number}") for number in range(100)]
    started = time.monotonic()
    scene.rule({"driver": scene.driver})
    wait_until_equal(lambda: controller.metric(EVICTIONS, source="rule"), [len(pods)], timeout=120)
    print(f"{len(pods)} evictions in {time.monotonic() - started:.1f} s")
    wait_until_equal(lambda: controller.metric(PENDING), [0, 0])
    assert all(pod.is_evicted() for pod in pods)
    assert controller.metric("polydra_controller_api_requests_total", method="DELETE") == [
        len(pods)
    ]


@pytest.mark.concurrency
def test_evictions_do_not_wait_for_each_other(scene, controllers, relay):
    pods = [tainted_holder(scene, f"pod-{number}") for number in range(32)]
    together = threading.Barrier(len(pods), timeout=20)

    def hold_deletions(seen):
        if seen.method == "DELETE":
            together.wait()

    relay.rule = hold_deletions
    start(controllers, relay)
    assert all(pod.is_evicted() for pod in pods)


def test_a_tenants_odd_objects_hide_no_others(scene, controllers):
    deep = json.loads('{"a":' * 200 + "1" + "}" * 200)
    request = {"name": "r", "exactly": {"deviceClassName": "any"}}
    devices = {
        "requests": [request],
        "config": [{"opaque": {"driver": scene.driver, "parameters": deep}}],
    }
    claims = f"{RESOURCE}/namespaces/{scene.namespace}/resourceclaims"
    scene.api.create(claims, {"metadata": {"name": "listed"}, "spec": {"devices": devices}})
    controller = start(controllers)
    scene.api.create(claims, {"metadata": {"name": "watched"}, "spec": {"devices": devices}})
    tainted_holder(scene).wait_until_evicted()
    assert "cannot watch" not in controller.log
