"""The archives of `polydra bundle` and `kubectl polydra bundle`."""

import json
import tarfile
from pathlib import Path
from typing import Any


class Bundle:
    def __init__(self, archive: Path) -> None:
        self.files: dict[str, str] = {}
        with tarfile.open(archive, "r:gz") as tar:
            for member in tar:
                content = tar.extractfile(member)
                assert content is not None and member.name.startswith("polydra-bundle/")
                self.files[member.name.removeprefix("polydra-bundle/")] = content.read().decode()
        assert all(name in self.files["README"] for name in set(self.files) - {"README"})

    def json(self, name: str) -> Any:
        return json.loads(self.files[name])

    def lines_with(self, *words: str) -> list[str]:
        lines = (
            f"{name}: {line}" for name, text in self.files.items() for line in text.split("\n")
        )
        return [line for line in lines if any(word in line for word in words)]
