"""Runs the kubectl plugin as kubectl does."""

import subprocess
from pathlib import Path

from .build import BUILD
from .program import clean_environment

PLUGIN = BUILD / "bin/kubectl-polydra"


def kubectl_polydra(
    kubeconfig: Path, *arguments: object, timeout: float = 120, **environment: str
) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [PLUGIN, *map(str, arguments)],
        env=clean_environment({"KUBECONFIG": str(kubeconfig), **environment}),
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    print(f"--- kubectl polydra {arguments}\n{result.stdout}{result.stderr}")
    return result
