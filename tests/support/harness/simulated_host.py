"""What every vendor's simulated machine needs."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os.path import relpath
from pathlib import Path


class SimulatedHost:
    """Files and relative links in a directory that stands for a machine's root."""

    root: Path

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def _link(self, name: str, target: str) -> None:
        link = self.path(name)
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(relpath(self.path(target), link.parent))

    def _remove(self, name: str) -> None:
        path = self.path(name)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def ten_times_a_second(action: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(0.1):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
