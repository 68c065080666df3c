"""The numbered steps of docs/tutorial.md print what that page says they print."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness.build import BUILD, SOURCE
from harness.guide import documented_steps, missing_lines
from harness.program import clean_environment

END_OF_BLOCK = "--- the block has ended ---\n"


def numbered_sections():
    """The others build Polydra and start and stop the cluster, which tests/run does here."""
    sections = (SOURCE / "docs/tutorial.md").read_text().split("\n## ")
    return "".join(section for section in sections if section[0].isdigit())


@pytest.fixture
def shell(node, root):
    """Runs a script in one shell, as the reader does, and afterwards removes what it has left."""
    shells = []

    def run(script):
        environment = {"KUBECONFIG": os.environ["KUBECONFIG"], "HOME": str(root)}
        with (root / "output").open("w") as output:
            shells.append(
                subprocess.Popen(
                    ["bash", "-ec", script],
                    cwd=SOURCE,
                    env=clean_environment(environment),
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            )
        with contextlib.suppress(subprocess.TimeoutExpired):
            shells[-1].wait(timeout=240)
        assert shells[-1].returncode == 0, (root / "output").read_text()
        return (root / "output").read_text()

    yield run
    try:
        # After a failed step there may be pods, which can end only while the agent runs.
        subprocess.run(
            ["kubectl", "delete", "pods,resourceclaimtemplates", "--all", "--timeout=40s"],
            check=True,
        )
    finally:
        for process in shells:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        # The tutorial uses the default directories, of which the test cluster has its own.
        Path("/usr/lib/dra-backends/fake.so").unlink(missing_ok=True)
        for directory in ("/var/lib/polydra/drivers", "/run/polydra/fake"):
            shutil.rmtree(directory, ignore_errors=True)


def test_each_step_of_the_tutorial_prints_what_the_page_shows(shell):
    steps = documented_steps(numbered_sections())
    assert any(shown for _, shown in steps)
    script = "".join(f"{commands}printf '\\n%s' '{END_OF_BLOCK}'\n" for commands, _ in steps)
    outputs = shell(script.replace("$PWD/build/release", str(BUILD))).split(END_OF_BLOCK)[:-1]
    print(*outputs, sep="\n")
    for (commands, shown), output in zip(steps, outputs, strict=True):
        assert missing_lines(shown, output) == [], f"{commands}\n{output}"
