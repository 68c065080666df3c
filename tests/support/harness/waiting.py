"""Tests wait for conditions, never for a length of time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], what: str = "", timeout: float = 30) -> T:
    """Returns the condition's first true result."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.1)
    return result


def wait_until_equal(read: Callable[[], object], expected: object, timeout: float = 30) -> None:
    try:
        wait_for(lambda: read() == expected, timeout=timeout)
    except TimeoutError:
        raise AssertionError(f"after {timeout} s: {read()!r}, not {expected!r}") from None
