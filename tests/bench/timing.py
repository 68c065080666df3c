"""Timed calls to a driver, made by the C++ program in stopwatch/."""

import json
import subprocess
from collections.abc import Sequence

from harness.api import Object
from harness.build import BUILD
from harness.kubelet import Claim, Refused

PROGRAM = BUILD / "tests/bench/stopwatch/stopwatch"


class Stopwatch:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def call(self, method: str, socket: str, claims: Sequence[Claim]) -> tuple[float, Object]:
        """Returns the call's milliseconds and its results by UID. Raises if any is an error."""
        request = {"method": method, "socket": socket, "claims": [vars(one) for one in claims]}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        assert self._process.stdout
        line = self._process.stdout.readline()
        assert line, "the stopwatch has ended; its message is above"
        answer = json.loads(line)
        assert set(answer["claims"]) == {claim.uid for claim in claims}, answer
        for result in answer["claims"].values():
            if result["error"]:
                raise Refused(result["error"])
        return answer["ms"], answer["claims"]

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
