"""Stand-ins for GKE's API and for the server that gives tokens, on loopback ports."""

import contextlib
import copy
import json
import re
import ssl
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from .api import Object
from .discovery import Violation, gke_api
from .metadata_server import PREFIX, MetadataServer

PROJECT, LOCATION, CLUSTER, ZONE = "acme", "us-east5", "main", "us-east5-b"
PARENT = f"projects/{PROJECT}/locations/{LOCATION}/clusters/{CLUSTER}"
TOKEN_PATH = f"{PREFIX}instance/service-accounts/default/token"

# The tests' short names for the methods that are played.
METHODS = {
    "container.projects.locations.clusters.nodePools.create": "create",
    "container.projects.locations.clusters.nodePools.delete": "delete",
    "container.projects.locations.clusters.nodePools.list": "list",
    "container.projects.locations.operations.get": "poll",
    "container.projects.locations.operations.list": "operations",
}


class TokenServer(MetadataServer):
    """Removing a token from `expiries` revokes it."""

    def __init__(self) -> None:
        super().__init__({"cluster-name": CLUSTER, "cluster-location": LOCATION})
        self.instance["zone"] = f"projects/123/zones/{ZONE}"
        self.lifetime = 3600
        self.issued = 0
        self.expiries: dict[str, float] = {}

    def accepts(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return scheme == "Bearer" and time.monotonic() < self.expiries.get(token, 0)

    def _answer(self, path: str, flavor: str | None) -> tuple[int, str]:
        usual = super()._answer(path, flavor)
        if usual[0] != 404 or self.status is not None:
            return usual
        if path == f"{PREFIX}project/project-id":
            return 200, PROJECT
        if path != TOKEN_PATH:
            return usual
        self.issued += 1
        token = f"secret-{self.issued}"
        self.expiries[token] = time.monotonic() + self.lifetime
        answer = {"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"}
        return 200, json.dumps(answer)


@dataclass
class Reply:
    status: int
    body: Object | str
    headers: dict[str, str] = field(default_factory=dict)
    # As a trouble: the request has its effect, and only the answer is lost.
    after_effect: bool = False


def error(code: int, status: str, message: str = "simulated", **more: Any) -> Reply:
    return Reply(code, {"error": {"code": code, "status": status, "message": message}}, **more)


@dataclass
class Call:
    method: str
    pool: str
    status: int
    time: float


class Gke:
    """Serves inside a `with` block, at whose end no request may have broken Google's schema.

    These may be changed at any time:
      slow       operations last until `finish`, rather than until their first poll
      exclusive  an operation is refused while another runs
      unlisted   a pool that is being made is left out of lists
      troubles   replies to give first, by method
      outages    a reply to give every time, by method
    """

    def __init__(self, certificate: Path | None = None) -> None:
        self.tokens = TokenServer()
        self.pools: dict[str, Object] = {}
        self.operations: dict[str, Object] = {}
        self.calls: list[Call] = []
        self.violations: list[str] = []
        self.slow = self.exclusive = self.unlisted = False
        self.troubles: dict[str, list[Reply]] = defaultdict(list)
        self.outages: dict[str, Reply] = {}
        self._api = gke_api()
        self._lock = threading.RLock()
        self._server = _Server(self)
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        self.tokens.__enter__()
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.tokens.__exit__()
        assert not self.violations

    def called(self, method: str, status: int | None = None) -> list[Call]:
        return [c for c in list(self.calls) if c.method == method and status in (None, c.status)]

    def changes(self) -> list[str]:
        """Every attempt at one, such as "create NAME"."""
        return [f"{c.method} {c.pool}" for c in list(self.calls) if c.pool]

    def add(self, pool: Object, status: str = "RUNNING") -> None:
        with self._lock:
            self.pools[pool["name"]] = {**copy.deepcopy(pool), "status": status}

    def running(self) -> list[Object]:
        with self._lock:
            return [one for one in self.operations.values() if one["status"] != "DONE"]

    def finish(self, problem: str = "", leaving: str = "ERROR") -> None:
        """Ends all operations. One that fails leaves its pool in the given status."""
        with self._lock:
            for operation in self.running():
                self._end(operation, problem, leaving)

    def _end(self, operation: Object, problem: str = "", leaving: str = "ERROR") -> None:
        name = operation["targetLink"].rpartition("/")[2]
        operation["status"] = "DONE"
        if problem:
            operation["error"] = {"code": 8, "message": problem}
            self.pools[name] |= {"status": leaving, "conditions": [{"message": problem}]}
        elif operation["operationType"] == "CREATE_NODE_POOL":
            self.pools[name]["status"] = "RUNNING"
        else:
            del self.pools[name]

    def answer(self, verb: str, path: str, authorization: str, body: bytes) -> Reply:
        with self._lock:
            try:
                return self._checked_answer(verb, path, authorization, body)
            except Violation as violation:
                self.violations.append(str(violation))
                return error(400, "INVALID_ARGUMENT", str(violation))

    def _checked_answer(self, verb: str, path: str, authorization: str, body: bytes) -> Reply:
        described = self._api.check_request(verb, path, body)
        method = METHODS.get(described["id"], "")
        home = PARENT if "nodePools" in path else PARENT.partition("/clusters")[0]
        if not method or not path.startswith(f"/v1beta1/{home}/"):
            raise Violation(f"{verb} {path} is not for this cluster's pools")
        name = path.rpartition("/")[2]
        pool = _pool_in(json.loads(body)) if method == "create" else {}
        if not self.tokens.accepts(authorization):
            reply = error(401, "UNAUTHENTICATED")
        elif self.troubles[method] or method in self.outages:
            reply = self.troubles[method].pop(0) if self.troubles[method] else self.outages[method]
            if reply.after_effect:
                self._play(method, name, pool)
        elif (reply := self._play(method, name, pool)).status == 200:
            assert isinstance(reply.body, dict)
            self._api.check_response(described, reply.body)
        target = name if method == "delete" else pool.get("name", "")
        self.calls.append(Call(method, target, reply.status, time.monotonic()))
        return copy.deepcopy(reply)

    def _play(self, method: str, name: str, pool: Object) -> Reply:
        if method == "list":
            hidden = "PROVISIONING" if self.unlisted else None
            pools = [one for one in self.pools.values() if one["status"] != hidden]
            return Reply(200, {"nodePools": pools} if pools else {})
        if method == "operations":
            return Reply(200, {"operations": list(self.operations.values())})
        if method == "create":
            if pool["name"] in self.pools:
                return error(409, "ALREADY_EXISTS", f"Already exists: {pool['name']}.")
            return self._begin("CREATE_NODE_POOL", pool, "PROVISIONING")
        if name not in (self.pools if method == "delete" else self.operations):
            return error(404, "NOT_FOUND", f"Not found: {name}.")
        if method == "delete":
            return self._begin("DELETE_NODE_POOL", self.pools[name], "STOPPING")
        if not self.slow and self.operations[name]["status"] != "DONE":
            self._end(self.operations[name])
        return Reply(200, self.operations[name])

    def _begin(self, kind: str, pool: Object, status: str) -> Reply:
        link = f"/v1/projects/123/locations/{LOCATION}/clusters/{CLUSTER}/nodePools/{pool['name']}"
        for other in self.running():
            if self.exclusive or other["targetLink"].endswith(link):
                message = f"Cluster is running incompatible operation {other['name']}."
                return error(400, "FAILED_PRECONDITION", message)
        self.add(pool, status)
        name = f"operation-{len(self.operations)}"
        operation = {"name": name, "operationType": kind, "targetLink": self.url + link}
        self.operations[name] = {**operation, "status": "RUNNING"}
        return Reply(200, self.operations[name])


def _pool_in(request: Object) -> Object:
    """With the rules of GKE that its schema does not express."""
    pool: Object = request["nodePool"]
    if request.get("parent", PARENT) != PARENT:
        raise Violation("the parent differs from the path's")
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", pool.get("name", "")):
        raise Violation(f"{pool.get('name')!r} is no name for a pool")
    if pool.get("initialNodeCount") == 1 and pool.get("placementPolicy"):
        raise Violation("a slice of one host takes no placement")
    return pool


class _Server(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, gke: Gke) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.gke = gke


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        # Clients are killed on purpose.
        with contextlib.suppress(OSError):
            super().handle()

    def respond(self) -> None:
        gke = self.server.gke
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if body and self.headers.get("Content-Type") != "application/json":
            gke.violations.append("the body's type is not application/json")
        reply = gke.answer(self.command, self.path, self.headers.get("Authorization", ""), body)
        if reply.status == 0:  # No answer at all.
            self.close_connection = True
            return
        text = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": str(len(text)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PATCH = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, *_: Any) -> None:
        """Requests are in `calls`."""
