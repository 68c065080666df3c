"""A node whose disk stalls, or whose kernel runs short. See libraries/starved_node.c."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .build import TEST_LIBRARIES


class Starvation:
    def __init__(self, root: Path) -> None:
        self._directory = root / "starvation"
        self._directory.mkdir()
        self.environment = {
            "LD_PRELOAD": str(TEST_LIBRARIES / "starved_node.so"),
            "STARVED_NODE": str(self._directory),
        }

    @contextmanager
    def of(self, fault: str) -> Iterator[None]:
        (self._directory / fault).touch()
        try:
            yield
        finally:
            (self._directory / fault).unlink()
