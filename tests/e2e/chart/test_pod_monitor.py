"""The PodMonitor of the plain port, in a real Prometheus."""

from harness.chart import Rendered
from harness.pod_monitor import discovered, prometheus, scrape_job
from harness.waiting import wait_for


def test_it_finds_each_agent_once_and_keeps_the_holders_labels(node, release, root):
    release.install(backends={"fake": {"chips": 1}})
    ip = release.agent["status"]["podIP"]
    rendered = Rendered(metrics={"podMonitor": {"enabled": True, "interval": "1s"}})
    (monitor,) = rendered.all("PodMonitor")
    assert monitor["spec"]["selector"]["matchLabels"].items() <= (
        release.agent["metadata"]["labels"].items()
    )
    found = [discovered(ip), discovered("127.0.0.2", "sidecar"), discovered("::1")]
    with prometheus(root, scrape_job(node.api, monitor, found)) as ask:
        pod = node.run_pod()
        query = f"query?query=polydra_device_allocation_info%7Bpod%3D%22{pod.name}%22%7D"
        (series,) = wait_for(lambda: ask(query).get("result"), "the holder", timeout=60)
        assert series["metric"]["node"] == "node-1"
        targets = {target["scrapeUrl"] for target in ask("targets")["activeTargets"]}
    assert targets == {f"http://{host}:9477/metrics" for host in (ip, "[::1]")}
