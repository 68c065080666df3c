"""Runs `polydra` as a person or a script would."""

import contextlib
import json
import os
import pty
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .api import Object
from .build import POLYDRA
from .program import SANITIZER_REPORT, clean_environment

Result = subprocess.CompletedProcess[str]


def polydra(*arguments: object, cwd: Path | None = None, **environment: str) -> Result:
    result = subprocess.run(
        [POLYDRA, *map(str, arguments)],
        env=clean_environment(environment),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


def on_terminal(*arguments: object, **environment: str) -> str:
    """All that a terminal would be sent."""
    screen, terminal = pty.openpty()
    command = [str(POLYDRA), *map(str, arguments)]
    sent = b""
    with subprocess.Popen(
        command, env=clean_environment(environment), stdout=terminal, stderr=terminal
    ):
        os.close(terminal)
        with contextlib.suppress(OSError):
            while block := os.read(screen, 65536):
                sent += block
    os.close(screen)
    return sent.decode()


def table_rows(text: str) -> list[str]:
    """The lines of a table, with each reason that stands below its row put back into the row."""
    return text.replace("below\n    ", "").replace("\n    ", " ").splitlines()


def listed(result: Result) -> Any:
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


class Findings:
    """The JSON of `doctor` or `backend check`, held to what both promise."""

    def __init__(self, result: Result) -> None:
        assert result.stdout, result.stderr
        answer = json.loads(result.stdout)
        self.all: list[Object] = answer["findings"]
        assert answer["ok"] == (not self.checks("failed"))
        assert result.returncode == (0 if answer["ok"] else 1)
        assert all(one["summary"] for one in self.all)
        assert all(one["fix"] for one in self.all if one["status"] in ("failed", "warning"))
        print(self.text())

    def checks(self, *statuses: str) -> set[str]:
        return {one["check"] for one in self.all if one["status"] in statuses}

    def text(self, check: str | None = None) -> str:
        """Such as "failed: what is wrong | a detail | the fix", a line for each finding."""
        return "\n".join(
            f"{one['status']}: " + " | ".join([one["summary"], *one["details"], one["fix"]])
            for one in self.all
            if check in (None, one["check"])
        )


def tree(directories: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """Differs after anything in the directories was created, removed, replaced or written."""
    paths = [path for directory in directories for path in (directory, *directory.rglob("*"))]
    return {
        path: (path.lstat().st_ino, path.lstat().st_ctime_ns)
        for path in paths
        if os.path.lexists(path)
    }
