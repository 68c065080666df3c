"""When the API server showed what, for one driver on one node."""

import contextlib
import http.client
import json
import socket
import threading
import time
from collections.abc import Callable

from harness.api import SLICES, Api, Object


class SliceWatch:
    def __init__(self, api: Api, node: str, driver: str) -> None:
        self.writes: list[str] = []  # A slice's name for each change.
        self._history: list[tuple[float, set[str]]] = []
        self._changed = threading.Condition()
        self._connection = api.connect()
        selector = f"fieldSelector=spec.nodeName={node},spec.driver={driver}"
        self._connection.request("GET", f"{SLICES}?watch=true&resourceVersion=0&{selector}")
        self._socket = self._connection.sock
        self._socket.settimeout(None)
        self._thread = threading.Thread(target=self._follow, args=[self._connection.getresponse()])
        self._thread.start()

    def _follow(self, response: http.client.HTTPResponse) -> None:
        slices: dict[str, list[Object]] = {}
        with contextlib.suppress(OSError, http.client.HTTPException):
            for line in response:
                moment, event = time.monotonic(), json.loads(line)
                name, spec = event["object"]["metadata"]["name"], event["object"]["spec"]
                slices[name] = [] if event["type"] == "DELETED" else spec.get("devices") or []
                usable = {d["name"] for one in slices.values() for d in one if not d.get("taints")}
                with self._changed:
                    self.writes.append(name)
                    self._history.append((moment, usable))
                    self._changed.notify_all()

    def first(self, condition: Callable[[set[str]], bool], since: float, what: str) -> float:
        """Waits for the first moment when the devices without a taint met the condition."""

        def find() -> float | None:
            return next(
                (at for at, usable in self._history if at > since and condition(usable)), None
            )

        with self._changed:
            moment = self._changed.wait_for(find, timeout=60)
        if moment is None:
            raise TimeoutError(f"waited a minute for {what}")
        return moment

    def loss_of(self, device: str, since: float) -> float:
        return self.first(lambda usable: device not in usable, since, f"the loss of {device}")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._connection.close()
