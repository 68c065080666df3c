"""A stand-in for Google Cloud's metadata server, on a loopback port."""

import contextlib
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

PREFIX = "/computeMetadata/v1/"
NO_MAINTENANCE = '{ "error": "no notifications have been received yet, try again later" }'


class MetadataServer:
    """Serves inside a `with` block; give `address` to the agent as GCE_METADATA_HOST.

    These may be changed at any time:
      attributes  instance attributes by name, such as "tpu-env"; others are 404
      instance    values directly below instance/, such as "preempted"
      status      if set, every answer has this status and no value
      delay       seconds to wait before each answer
    `requests` lists the paths that were asked for.
    """

    def __init__(self, attributes: dict[str, str] | None = None) -> None:
        self.attributes = dict(attributes or {})
        self.instance = {"maintenance-event": "NONE", "preempted": "FALSE"}
        self.status: int | None = None
        self.delay = 0.0
        self.requests: list[str] = []
        self._closing = threading.Event()
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status, text = answer(self.path, self.headers.get("Metadata-Flavor"))
                body = text.encode()
                # A client may well give up on a slow answer.
                with contextlib.suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Metadata-Flavor", "Google")
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                """Keeps requests out of the tests' output."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        self.address = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._thread.join()
        self._server.server_close()

    def _answer(self, path: str, flavor: str | None) -> tuple[int, str]:
        self.requests.append(path)
        self._closing.wait(self.delay)
        if self.status is not None:
            return self.status, "simulated failure"
        if flavor != "Google":
            return HTTPStatus.FORBIDDEN, "the header Metadata-Flavor: Google is missing"
        directory, _, name = path.partition("?")[0].rpartition("/")
        directories = {
            f"{PREFIX}instance/attributes": self.attributes,
            f"{PREFIX}instance": self.instance,
        }
        value = directories.get(directory, {}).get(name)
        if value is None and name == "upcoming-maintenance":
            return HTTPStatus.SERVICE_UNAVAILABLE, NO_MAINTENANCE
        return (HTTPStatus.NOT_FOUND, "not found") if value is None else (HTTPStatus.OK, value)
