"""Install, run pods, watch them, uninstall."""

import json
import re
import urllib.request

from harness.api import CLAIMS
from harness.chart import Rendered, run
from harness.release import FAKE_CONTROL, FEATURES, IN_NAMESPACE
from harness.waiting import wait_for, wait_until_equal

FAKE_ONLY = {"fake": {"chips": 4}, "tpu": {"enabled": False}}


def test_by_default_a_node_without_chips_is_ready_and_uninstalling_leaves_no_object(node, release):
    release.install()
    assert "tpu.google.com" in run("kubectl", "get", "deviceclasses")
    assert node.slices(None) == []
    assert not re.search("warning|error", release.kubectl("logs"))
    assert json.loads(release.kubectl("exec", "--", "polydra", "devices", "-o", "json")) == []

    kinds = ",".join({one["kind"] for one in Rendered().objects})
    listing = ("kubectl", "get", kinds, "-A", "-oname", "-l", "app.kubernetes.io/name=polydra")
    assert len(run(*listing).split()) == len(Rendered().objects)
    release.uninstall()
    assert run(*listing) == ""


def test_pods_get_chips_from_an_agent_without_any_capability(node, release):
    paths = {"features": str(FEATURES)}
    release.install(backends=FAKE_ONLY, config={"log": {"format": "json"}}, hostPaths=paths)
    assert release.capabilities() == 0
    claim = node.request_claim()
    claiming = node.create_pod(claim).wait_until_running()
    limited = node.create_pod(containers=[{"resources": {"limits": {"polydra.dev/fake": 2}}}])
    assert claiming.run("ls /dev/fake") == "0"
    assert limited.wait_until_running().env()["FAKE_VISIBLE_CHIPS"] == "1,2"

    # Each of these takes a right or a mount.
    (described,) = wait_for(lambda: node.api.get(f"{CLAIMS}/{claim}")["status"].get("devices"))
    assert described["device"] == "chip-0"
    assert "polydra.dev/fake.count=4" in (FEATURES / "polydra-fake").read_text()
    (FAKE_CONTROL / "chip-0").write_text("unhealthy")
    node.wait_for_taints({"chip-0": "unhealthy:NoSchedule"})
    wait_for(lambda: "says unhealthy" in claiming.events(), "an event on the pod")

    (subset,) = node.api.get(f"{IN_NAMESPACE}/endpoints/polydra-metrics")["subsets"]
    url = f"http://{subset['addresses'][0]['ip']}:{subset['ports'][0]['port']}/metrics"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    wait_for(lambda: f'pod="{claiming.name}"' in direct.open(url).read().decode(), "the holder")

    for pod in (claiming, limited):
        pod.delete()
    wait_until_equal(node.leftovers, [])
    lines = [json.loads(line) for line in release.kubectl("logs").splitlines()]
    assert [line for line in lines if "403" in str(line)] == []
