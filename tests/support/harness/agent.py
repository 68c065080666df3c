"""One run of `polydra serve`."""

from pathlib import Path

from .build import POLYDRA
from .program import Program


class Agent(Program):
    def __init__(self, arguments: list[str], environment: dict[str, str], log: Path) -> None:
        super().__init__([str(POLYDRA), "serve", *arguments], environment, log)

    def hosts(self) -> dict[str, int]:
        """The process id of each backend's host."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
                words = (process / "cmdline").read_text().split("\0")
            except (OSError, ValueError, IndexError):
                continue
            if parent == self.process.pid and words[0].endswith("polydra-backend-host"):
                found[Path(words[1]).stem] = int(process.name)
        return found
