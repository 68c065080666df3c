"""The PodMonitor's endpoint in a real Prometheus, with the test in the Operator's place."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager

from harness.chart import Rendered
from harness.waiting import wait_for

ADDRESS = "127.0.0.1:9090"  # On the cluster's own loopback.
FIELDS = {"sourceLabels": "source_labels", "targetLabel": "target_label"}


def discovered(ip, container="agent"):
    """As Prometheus finds a container that declares no port."""
    labels = {"ip": ip, "container_name": container, "node_name": "node-1"}
    return {
        "targets": [f"[{ip}]" if ":" in ip else ip],
        "labels": {"pod": "the-agents-own"}
        | {f"__meta_kubernetes_pod_{name}": value for name, value in labels.items()},
    }


@contextmanager
def prometheus(root, job):
    def ask(path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return json.load(direct.open(f"http://{ADDRESS}/api/v1/{path}"))["data"]
        except OSError:
            return {}

    (root / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    server = subprocess.Popen(["prometheus", f"--web.listen-address={ADDRESS}", *flags], cwd=root)
    try:
        yield ask
    finally:
        server.kill()
        server.wait()


def test_it_finds_each_agent_once_and_keeps_the_holders_labels(node, release, root):
    release.install(backends={"fake": {"chips": 1}})
    ip = release.agent["status"]["podIP"]
    rendered = Rendered(metrics={"podMonitor": {"enabled": True, "interval": "1s"}})
    (monitor,) = rendered.all("PodMonitor")
    assert monitor["spec"]["selector"]["matchLabels"].items() <= (
        release.agent["metadata"]["labels"].items()
    )
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    job = {
        "job_name": "polydra",
        "scrape_interval": endpoint["interval"],
        "honor_labels": endpoint["honorLabels"],
        "static_configs": [discovered(ip), discovered("127.0.0.2", "sidecar"), discovered("::1")],
        "relabel_configs": [
            {FIELDS.get(key, key): value for key, value in rule.items()}
            for rule in endpoint["relabelings"]
        ],
    }
    with prometheus(root, job) as ask:
        pod = node.run_pod()
        query = f"query?query=polydra_device_allocation_info%7Bpod%3D%22{pod.name}%22%7D"
        (series,) = wait_for(lambda: ask(query).get("result"), "the holder", timeout=60)
        assert series["metric"]["node"] == "node-1"
        targets = {target["scrapeUrl"] for target in ask("targets")["activeTargets"]}
    assert targets == {f"http://{host}:9477/metrics" for host in (ip, "[::1]")}
