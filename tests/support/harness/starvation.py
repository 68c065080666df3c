"""A node whose disk stalls, or whose kernel runs short. See tests/support/libraries/starved_node.c."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .build import TEST_LIBRARIES


class Starvation:
    def __init__(self, root: Path) -> None:
        self._folder = root / "starvation"
        self._folder.mkdir()
        self.environment = {
            "LD_PRELOAD": str(TEST_LIBRARIES / "starved_node.so"),
            "STARVED_NODE": str(self._folder),
        }

    @contextmanager
    def of(self, fault: str) -> Iterator[None]:
        (self._folder / fault).touch()
        try:
            yield
        finally:
            (self._folder / fault).unlink()
