"""Stands between the agent and the real API server, to count requests and to cause trouble."""

import contextlib
import json
import select
import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.client import IncompleteRead
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .api import Object
from .api_server import ApiServer


@dataclass
class Seen:
    """A request. A rule may change its path or body before it is passed on."""

    method: str
    path: str
    body: bytes
    token: str
    certificate: str
    connection: int
    host: str

    @property
    def is_watch(self) -> bool:
        return "watch=true" in self.path

    @property
    def writes_slice(self) -> bool:
        return self.method != "GET" and "resourceslices" in self.path and "dryRun" not in self.path


@dataclass
class Answer:
    status: int
    body: Object | str = ""
    headers: dict[str, str] = field(default_factory=dict)


class Proxy(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, upstream: ApiServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        self.seen: list[Seen] = []
        self.rule: Callable[[Seen], Answer | None] = lambda _: None
        self.down = False
        self.refused = 0
        self.passes_accept = True
        self.connections: list[socket.socket] = []
        self.silent: set[socket.socket] = set()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(upstream.serving)
        self.tls.load_verify_locations(upstream.authority.certificate)
        self.tls.verify_mode = ssl.CERT_OPTIONAL
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def slice_writes(self) -> int:
        return sum(request.writes_slice for request in self.seen)

    def cut_connections(self) -> None:
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def fail_over(self) -> None:
        """The open connections stay open and say no more, while new ones work."""
        self.silent.update(self.connections)

    def go_down(self) -> None:
        self.down = True
        self.cut_connections()

    def stop(self) -> None:
        self.go_down()
        self.shutdown()
        self.server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        if self.down:
            self.refused += 1
            return
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A watch that is still being relayed breaks when the API server stops.
        broken = contextlib.suppress(OSError, IncompleteRead)
        with broken, self.tls.wrap_socket(request, server_side=True) as tls:
            self.connections.append(tls)
            # A connection that was still in its handshake has escaped the cut of `go_down`.
            if not self.down:
                super().finish_request(tls, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Proxy

    def setup(self) -> None:
        super().setup()
        self.upstream = self.server.upstream.api.connect()

    def finish(self) -> None:
        self.upstream.close()
        super().finish()

    def relay(self) -> None:
        subject = (self.connection.getpeercert() or {}).get("subject", ())
        seen = Seen(
            self.command,
            self.path,
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
            self.headers.get("Authorization", "").removeprefix("Bearer "),
            dict(part[0] for part in subject).get("commonName", ""),
            self.client_address[1],
            self.headers.get("Host", ""),
        )
        if self.connection in self.server.silent:
            return
        self.server.seen.append(seen)
        if answer := self.server.rule(seen):
            text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body) + "\n"
            self.begin(answer.status, answer.headers)
            self.chunk(text.encode())
        else:
            headers = {"Content-Type": self.headers.get("Content-Type", "application/json")}
            if self.server.passes_accept:
                headers["Accept"] = self.headers.get("Accept", "*/*")
            self.upstream.request(seen.method, seen.path, seen.body or None, headers)
            response = self.upstream.getresponse()
            self.begin(response.status, {})
            while data := response.read1():
                self.chunk(data)
            response.read()
        self.send(b"0\r\n\r\n")

    do_GET = do_PATCH = do_POST = do_PUT = do_DELETE = relay

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Transfer-Encoding": "chunked", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, data: bytes) -> None:
        if data:
            self.send(b"%x\r\n%s\r\n" % (len(data), data))

    def send(self, data: bytes) -> None:
        if self.connection not in self.server.silent:
            self.wfile.write(data)

    def log_message(self, *_: Any) -> None:
        """Requests are in `seen`."""


class Tunnel(ThreadingHTTPServer):
    """An HTTP proxy that notes each CONNECT's target, and leads all to one port on loopback."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _TunnelHandler)
        self.port = port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.targets: set[str] = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _TunnelHandler(BaseHTTPRequestHandler):
    server: Tunnel

    def tunnel(self) -> None:
        self.server.targets.add(self.path)
        address = ("127.0.0.1", self.server.port)
        with contextlib.suppress(OSError), socket.create_connection(address) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peer_of = {upstream: self.connection, self.connection: upstream}
            while True:
                source = select.select(list(peer_of), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                peer_of[source].sendall(data)

    do_CONNECT = tunnel
