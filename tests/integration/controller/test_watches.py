"""The controller's caches through outages, and DeviceTaintRules in each version of their API."""

import pytest
from harness.api_server import write_kubeconfig
from harness.proxy import Answer, Proxy
from harness.tainting import Scene, taint
from harness.waiting import wait_for

GROUP = "/apis/resource.k8s.io"
RULE_VERSIONS = ["v1", "v1beta2", "v1alpha3"]


@pytest.fixture
def scene(server, controllers):
    scene = Scene(server.api, controllers.namespace)
    yield scene
    scene.close()


@pytest.fixture
def relay(server):
    relay = Proxy(server)
    yield relay
    relay.stop()


@pytest.fixture
def start(root, server, controllers, relay):
    cluster = {"server": relay.url, "certificate-authority": str(server.authority.certificate)}
    kubeconfig = write_kubeconfig(root / "relay.conf", cluster, {"token": server.token})
    return lambda: controllers.start(f"--kubeconfig={kubeconfig}", wait_for="eviction")


def lists_of(relay, resource):
    return sum(f"/{resource}?" in seen.path and "limit=" in seen.path for seen in relay.seen)


def wait_for_watch(relay, resource):
    wait_for(lambda: any(seen.is_watch and f"/{resource}?" in seen.path for seen in relay.seen))


@pytest.mark.concurrency
@pytest.mark.parametrize("outage", ["no connection", "429", "expiry"])
def test_a_watch_lists_again_only_if_it_cannot_resume(scene, relay, start, outage):
    scene.publish("pod", taint())
    controller = start()
    wait_for_watch(relay, "pods")
    before = lists_of(relay, "pods")
    if outage == "429":
        throttled = Answer(429, "", {"Retry-After": "3600"})
        relay.rule = lambda seen: throttled if seen.is_watch else None
        relay.cut_connections()
        controller.wait_for_log("cannot watch: .*429 to GET /api/v1/pods")
    else:
        relay.go_down()
        wait_for(lambda: relay.refused)
    pod = scene.holder("pod")
    expired = {"type": "ERROR", "object": {"kind": "Status", "code": 410}}
    answers = [Answer(200, expired)] if outage == "expiry" else []
    relay.rule = lambda seen: answers.pop() if answers and "/pods?" in seen.path else None
    relay.down = False
    pod.wait_until_evicted()
    assert lists_of(relay, "pods") - before == (outage == "expiry")


def test_an_api_that_was_away_during_an_outage_is_listed_again(scene, relay, start):
    scene.rule({"driver": scene.driver})
    controller = start()
    wait_for_watch(relay, "devicetaintrules")
    relay.rule = lambda seen: Answer(404) if seen.path.startswith(GROUP) else None
    relay.cut_connections()
    controller.wait_for_log("does not serve devicetaintrules")
    pod = scene.holder("pod")
    relay.rule = lambda _: None
    pod.wait_until_evicted()


@pytest.mark.parametrize("version", RULE_VERSIONS)
def test_rules_are_followed_in_whichever_version_is_served(scene, relay, start, version):
    """No release serves all three, so the relay offers the server's rules under `version`."""
    served = {one: scene.api.find(f"{GROUP}/{one}") or {"resources": []} for one in RULE_VERSIONS}
    real = next(one for one in served if scene.api.find(f"{GROUP}/{one}/devicetaintrules"))
    asked = set()

    def move_rules(seen):
        asked_for, _, rest = seen.path.removeprefix(f"{GROUP}/").partition("/")
        if rest.startswith("devicetaintrules"):
            asked.add(asked_for)
            seen.path = f"{GROUP}/{real}/{rest}"
        elif asked_for in served and not rest:
            names = {one["name"] for one in served[asked_for]["resources"]} - {"devicetaintrules"}
            names |= {"devicetaintrules"} if asked_for == version else set()
            return Answer(200, {"resources": [{"name": name} for name in names]})
        return None

    relay.rule = move_rules
    early, late, spared = (scene.holder(name) for name in ("early", "late", "spared"))
    scene.rule({"driver": scene.driver, "pool": "early"})
    start()
    assert early.is_evicted()
    scene.rule({"driver": scene.driver, "pool": "late"})
    late.wait_until_evicted()
    assert spared.is_untouched()
    assert asked == {version}
