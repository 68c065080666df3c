"""Runs the commands of a page of docs/, and holds them to the output that the page shows."""

import os
import re
import subprocess
from pathlib import Path

from .build import SOURCE
from .program import clean_environment

EXAMPLE_IMAGE = "docker.io/library/busybox:1.37"


def documented_steps(markdown: str) -> list[list[str]]:
    """Each sh block, with the text block that shows its output, if any."""
    steps: list[list[str]] = []
    for language, text in re.findall(r"(?s)```(sh|text)\n(.*?)```", markdown):
        if language == "sh":
            steps.append([text, ""])
        else:
            steps[-1][1] += text
    return steps


def missing_lines(shown: str, output: str) -> list[str]:
    """Columns may have any width, and "..." on the page stands for any text."""
    printed = [" ".join(line.split()) for line in output.splitlines()]
    missing = []
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        if not any(re.fullmatch(pattern, one) for one in printed):
            missing.append(line)
    return missing


def kubectl(*arguments: str | Path, stdin: str = "") -> str:
    return subprocess.check_output(["kubectl", *arguments], input=stdin, text=True, cwd=SOURCE)


class Guide:
    """The test takes the page's steps in order, and can play the hardware between them."""

    def __init__(self, page: str, home: Path, until: str | None = None) -> None:
        """`until` is the heading at which the steps end."""
        self.text, self._home = (SOURCE / "docs" / page).read_text(), home
        end = self.text.index(f"\n## {until}\n") if until else None
        self._steps = documented_steps(self.text[:end])
        # The cluster can pull nothing, so its one busybox also gets the name that the examples use.
        tag = ["ctr", "-n", "k8s.io", "images", "tag", "--force"]
        subprocess.run([*tag, "localhost/busybox:test", EXAMPLE_IMAGE], check=True)

    def run_step(self) -> None:
        """A step must succeed, unless the page shows it ending in an error."""
        commands, shown = self._steps.pop(0)
        environment = {"KUBECONFIG": os.environ["KUBECONFIG"], "HOME": str(self._home)}
        done = subprocess.run(
            ["bash", "-ec", f"set -o pipefail\n{commands}"],
            cwd=SOURCE,
            env=clean_environment(environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        )
        print(commands, done.stdout, sep="")
        assert (done.returncode != 0) == ("Error from server" in shown), done.stdout
        assert missing_lines(shown, done.stdout) == [], done.stdout

    def skip_step(self) -> None:
        self._steps.pop(0)

    def finish(self) -> None:
        assert self._steps
        while self._steps:
            self.run_step()
