"""Install, run pods, watch them, uninstall."""

import json
import os
import re
import signal
import urllib.request

from harness.api import CLAIMS
from harness.bundle import Bundle
from harness.chart import Rendered, run
from harness.commands import Findings
from harness.kubectl_plugin import kubectl_polydra
from harness.release import FAKE_CONTROL, FEATURES, IN_NAMESPACE
from harness.waiting import wait_for, wait_until_equal

FAKE_ONLY = {"fake": {"chips": 4}, "tpu": {"enabled": False}}


def check_doctor_and_bundle(node, release, pod, claim):
    """With chip-0 unhealthy under that pod."""

    def plugin(*words):
        return kubectl_polydra(node.api.kubeconfig, *words, HOME=str(node.root))

    findings = Findings(plugin("doctor", "-o", "json"))
    assert findings.checks("failed") == {"devices"}
    assert f"pod default/{pod.name} has it" in findings.text("devices")
    assert {"node", "agent", "api", "registration"} <= findings.checks("ok")
    assert "see on the node that the runtime has CDI turned on" in findings.text("cdi")

    archive = node.root / "report.tgz"
    assert plugin("bundle", node.name, "-f", archive).stderr == ""
    bundle = Bundle(archive)
    uid = node.api.get(f"{CLAIMS}/{claim}")["metadata"]["uid"]
    assert bundle.lines_with(pod.name, claim, uid) == []
    (holder,) = bundle.json("node/devices.json")[0]["holders"]
    assert f"chip-0 for pod {holder['pod']}" in bundle.files["logs/agent.log"]
    assert "device chip-0 is unhealthy" in bundle.files["cluster/events.json"]

    os.kill(release.pid(release.agent), signal.SIGKILL)

    def has_restarted():
        (status,) = release.agent["status"]["containerStatuses"]
        return status["restartCount"] == 1 and "running" in status["state"]

    wait_for(has_restarted, "the agent to restart")
    plugin("bundle", node.name, "-f", archive)
    assert "prepared claim <namespace-" in Bundle(archive).files["logs/agent-previous.log"]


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

    earlier_log = release.kubectl("logs")
    check_doctor_and_bundle(node, release, claiming, claim)

    for pod in (claiming, limited):
        pod.delete()
    wait_until_equal(node.leftovers, [])
    lines = [json.loads(line) for line in (earlier_log + release.kubectl("logs")).splitlines()]
    assert [line for line in lines if "answered 403" in str(line)] == []
