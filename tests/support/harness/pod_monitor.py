"""A PodMonitor's endpoint in a real Prometheus, with the test in the Operator's place."""

import base64
import json
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .api import Api, Object
from .release import IN_NAMESPACE

ADDRESS = "127.0.0.1:9090"  # On the cluster's own loopback.
FIELDS = {"sourceLabels": "source_labels", "targetLabel": "target_label"}


def discovered(ip: str, container: str = "agent", port: int | None = None) -> Object:
    """As Prometheus finds a container, which may declare no port."""
    labels = {"ip": ip, "container_name": container, "node_name": "node-1"}
    return {
        "targets": [(f"[{ip}]" if ":" in ip else ip) + (f":{port}" if port else "")],
        "labels": {"pod": "the-agents-own"}
        | {f"__meta_kubernetes_pod_{name}": value for name, value in labels.items()},
    }


def secret_value(api: Api, name: str, key: str) -> str:
    return base64.b64decode(api.get(f"{IN_NAMESPACE}/secrets/{name}")["data"][key]).decode()


def scrape_job(api: Api, monitor: Object, targets: list[Object]) -> Object:
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    job = {
        "job_name": monitor["metadata"]["name"],
        "scrape_interval": endpoint["interval"],
        "scheme": endpoint.get("scheme", "http"),
        "honor_labels": endpoint.get("honorLabels", False),
        "static_configs": targets,
        "relabel_configs": [
            {FIELDS.get(key, key): value for key, value in rule.items()}
            for rule in endpoint.get("relabelings", [])
        ],
    }
    if tls := endpoint.get("tlsConfig"):
        authority = secret_value(api, **tls["ca"]["secret"])
        job["tls_config"] = {"ca": authority, "server_name": tls["serverName"]}
    if header := endpoint.get("authorization"):
        token = secret_value(api, **header["credentials"])
        job["authorization"] = {"type": header["type"], "credentials": token}
    return job


@contextmanager
def prometheus(root: Path, *jobs: Object) -> Iterator[Callable[[str], Object]]:
    def ask(path: str) -> Object:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return dict(json.load(direct.open(f"http://{ADDRESS}/api/v1/{path}"))["data"])
        except OSError:
            return {}

    (root / "prometheus.yml").write_text(json.dumps({"scrape_configs": jobs}))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    server = subprocess.Popen(["prometheus", f"--web.listen-address={ADDRESS}", *flags], cwd=root)
    try:
        yield ask
    finally:
        server.kill()
        server.wait()
