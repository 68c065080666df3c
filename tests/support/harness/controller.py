"""Runs of `polydra-controller`, and what they need in the cluster."""

import subprocess
import uuid
from pathlib import Path

from .api import Api, Object
from .build import BUILD
from .program import Program, clean_environment

CONTROLLER = BUILD / "bin/polydra-controller"


def run_controller_command(
    *arguments: str | Path, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [CONTROLLER, *arguments],
        env=clean_environment({}),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


class Controllers:
    """Starts them in a namespace of their own, and stops them all at the end."""

    def __init__(self, root: Path, api: Api) -> None:
        self.root, self.api = root, api
        self.namespace = f"test-{uuid.uuid4().hex[:8]}"
        self._started: list[Program] = []
        api.create("/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        # Pods need it, and a bare API server has no one to make it.
        account: Object = {"metadata": {"name": "default"}}
        api.ensure(f"/api/v1/namespaces/{self.namespace}/serviceaccounts", account)

    def start(self, *flags: str, wait_for: str | None = None, **environment: str) -> Program:
        """With no election, so that one follows a killed one at once. `wait_for` names a job."""
        command = [str(CONTROLLER), "run", f"--kubeconfig={self.api.kubeconfig}"]
        command += [f"--namespace={self.namespace}", "--election-enabled=false", *flags]
        log = self.root / f"controller-{len(self._started)}.log"
        self._started.append(controller := Program(command, environment, log))
        controller.wait_for_log(f"{wait_for}: running" if wait_for else "is running")
        return controller

    def close(self) -> None:
        for controller in self._started:
            print(controller.log)
            controller.process.terminate()
        while self._started:
            self._started.pop().stop()
