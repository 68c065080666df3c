"""The benchmark's API server, which can be restarted and says what it was asked."""

import json
import subprocess
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from harness.api import Object
from harness.api_server import ApiServer, documented_flags, inline, write_kubeconfig

# Only these accounts' requests are logged, so that logging slows no timed call.
AUDITED = "audited"
READS = ("get", "list", "watch")


@dataclass(frozen=True)
class Request:
    time: float  # Since the epoch.
    verb: str
    resource: str
    selector: str
    dry_run: bool

    @property
    def kind(self) -> str:
        return f"{self.verb} {self.resource}{' (dry run)' * self.dry_run}"

    @property
    def is_write(self) -> bool:
        return self.verb not in READS


def _request_from(event: Object) -> Request:
    url, target = urlsplit(event["requestURI"]), event.get("objectRef", {})
    query = parse_qs(url.query)
    parts = [target[key] for key in ("resource", "subresource") if key in target]
    return Request(
        time=datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp(),
        verb=event["verb"],
        resource="/".join(parts) or url.path,
        selector=query.get("fieldSelector", [""])[0],
        dry_run="dryRun" in query,
    )


class Server(ApiServer):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory, *documented_flags())
        self._directory = directory
        policy = {
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["ResponseStarted", "ResponseComplete"],
            "rules": [{"level": "Metadata", "userGroups": [f"system:serviceaccounts:{AUDITED}"]}],
        }
        (directory / "audit.json").write_text(json.dumps(policy))
        plain = self._processes[-1].args
        assert isinstance(plain, list)
        self._command = [*plain, "--audit-policy-file=audit.json", "--audit-log-path=audit.log"]

    def start(self) -> None:
        self.restart()
        self.api.create("/api/v1/namespaces", {"metadata": {"name": AUDITED}})
        # A peer's needs are not known. Unlike system:masters, this still goes through RBAC.
        self.api.create(
            "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}}
        )
        binding = {
            "metadata": {"name": "drivers"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "Group", "name": "system:serviceaccounts"}],
        }
        self.api.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)

    def restart(self) -> None:
        """As after a crash. Returns when it is ready again."""
        self._processes[-1].kill()
        self._processes[-1].wait()
        with self._log.open("a") as log:
            self._processes[-1] = subprocess.Popen(
                self._command, cwd=self._directory, stdout=log, stderr=log
            )
        self.wait_until_ready()

    def _new_token(self, account: str, audited: bool) -> str:
        accounts = f"/api/v1/namespaces/{AUDITED if audited else 'kube-system'}/serviceaccounts"
        self.api.create(accounts, {"metadata": {"name": account}})
        return str(self.api.create(f"{accounts}/{account}/token", {"spec": {}})["status"]["token"])

    def write_kubeconfig(self, path: Path, account: str, audited: bool) -> Path:
        authority = inline(self.authority.certificate)
        cluster = {"server": self.url, "certificate-authority-data": authority}
        return write_kubeconfig(path, cluster, {"token": self._new_token(account, audited)})

    def requests(self, account: str, since: float = 0) -> list[Request]:
        user = f"system:serviceaccount:{AUDITED}:{account}"
        whole_lines = (self._directory / "audit.log").read_text().split("\n")[:-1]
        events = [json.loads(line) for line in whole_lines]
        requests = [_request_from(one) for one in events if one["user"]["username"] == user]
        return [one for one in requests if one.time >= since]
