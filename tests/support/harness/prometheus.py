"""A real Prometheus on loopback, with the shipped rules, scraping an agent and controllers."""

import json
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from .api import Object
from .api_server import free_port
from .build import SOURCE
from .waiting import wait_for

MONITORING = SOURCE / "packaging/monitoring"
RULE_FILES = sorted(MONITORING.glob("*.yaml"))


class Prometheus:
    """Attaches the labels that the chart's PodMonitors would."""

    def __init__(
        self, directory: Path, agent_port: int, node_name: str, controller_ports: Sequence[int] = ()
    ) -> None:
        self.port = free_port()
        labels = {"node": node_name, "namespace": "polydra", "pod": "agent", "container": "agent"}
        target = {"targets": [f"127.0.0.1:{agent_port}"], "labels": labels}
        replicas = {
            "targets": [f"127.0.0.1:{port}" for port in controller_ports],
            "labels": {"namespace": "polydra", "container": "controller"},
        }
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(path) for path in RULE_FILES],
            "scrape_configs": [
                {"job_name": "any", "honor_labels": True, "static_configs": [target]},
                {"job_name": "other", "static_configs": [replicas]},
            ],
        }
        (directory / "prometheus.yaml").write_text(json.dumps(config))
        with (directory / "prometheus.log").open("w") as log:
            self._process = subprocess.Popen(
                [
                    "prometheus",
                    f"--config.file={directory}/prometheus.yaml",
                    f"--storage.tsdb.path={directory}/prometheus",
                    f"--web.listen-address=127.0.0.1:{self.port}",
                ],
                stdout=log,
                stderr=log,
            )

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def wait_until_scraped(self) -> None:
        def scraped() -> bool:
            assert self._process.poll() is None, "Prometheus has ended"
            try:
                return bool(self.query("polydra_build_info"))
            except urllib.error.URLError:
                return False

        wait_for(scraped, "Prometheus to scrape the agent", timeout=90)

    def get(self, path: str, **parameters: str) -> Object:
        url = f"http://127.0.0.1:{self.port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=30) as response:
            return dict(json.load(response)["data"])

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """Labels and value of each series. An invalid query raises HTTPError."""
        result = self.get("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def rules(self) -> list[Object]:
        return [rule for group in self.get("rules")["groups"] for rule in group["rules"]]
