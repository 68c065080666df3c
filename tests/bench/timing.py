"""Timed calls, made by the C++ program in stopwatch/. Each returns milliseconds."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.api import CLAIMS, Object
from harness.build import BUILD
from harness.kubelet import Claim, Refused

from .server import Server

PROGRAM = BUILD / "tests/bench/stopwatch/stopwatch"


class _Helper:
    def __init__(self, *arguments: str | Path) -> None:
        self._process = subprocess.Popen(
            [PROGRAM, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def tell(self, line: str) -> None:
        print(line, file=self._process.stdin, flush=True)

    def hear(self) -> str:
        assert self._process.stdout
        line: str = self._process.stdout.readline()
        assert line, "the stopwatch has ended; its message is above"
        return line

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


class Stopwatch:
    def __init__(self, server: Server, directory: Path) -> None:
        directory.mkdir()
        self._directory, self._url = directory, server.url
        self._empty_socket = str(directory / "empty.sock")
        self._empty_server = _Helper("serve", self._empty_socket)
        self._empty_server.hear()
        self._client = _Helper(server.authority.certificate)
        self._client.tell(server.new_token("floor"))

    def _order(self, verb: str, **details: object) -> Object:
        self._client.tell(json.dumps({"do": verb, **details}))
        return dict(json.loads(self._client.hear()))

    def call(self, verb: str, socket: str, claims: Sequence[Claim]) -> tuple[float, Object]:
        """Also the results by UID, none of which is an error."""
        answer = self._order(verb, socket=socket, claims=[vars(claim) for claim in claims])
        assert set(answer["claims"]) == {claim.uid for claim in claims}, answer
        for result in answer["claims"].values():
            if result["error"]:
                raise Refused(result["error"])
        return answer["ms"], answer["claims"]

    def empty_call(self) -> float:
        return self.call("prepare", self._empty_socket, [])[0]

    def get(self, *claims: Claim, protobuf: bool = False) -> float:
        urls = [f"{self._url}{CLAIMS}/{one.name}" for one in claims]
        uids = [one.uid for one in claims]
        return float(self._order("get", urls=urls, uids=uids, protobuf=protobuf)["ms"])

    def synced_write(self, in_place: bool = False) -> float:
        verb = "overwrite" if in_place else "write"
        return float(self._order(verb, directory=str(self._directory))["ms"])

    def close(self) -> None:
        self._client.kill()
        self._empty_server.kill()
