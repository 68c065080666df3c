"""Pods with one fake chip each that keep starting and ending, as a load during an upgrade."""

import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .cluster import ClusterNode, Pod
from .waiting import wait_for


@contextmanager
def pods_coming_and_going(node: ClusterNode) -> Iterator[Callable[[], None]]:
    """Gives a function that waits for two more pods to have run. No pod may fail."""
    done = threading.Event()
    finished: list[Pod] = []

    def churn() -> None:
        while not done.is_set():
            pod = node.run_pod()
            assert pod.run("ls /dev/fake") == pod.env()["FAKE_VISIBLE_CHIPS"]
            pod.delete()
            finished.append(pod)

    def wait_for_more() -> None:
        target = len(finished) + 2
        wait_for(lambda: len(finished) >= target or any(w.done() for w in workers), timeout=120)

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(churn) for _ in range(2)]
        try:
            yield wait_for_more
        finally:
            done.set()
        for worker in workers:
            worker.result()
    events = "\n".join(pod.events() for pod in finished)
    assert re.findall(r"(?m)^Failed(?:Prepare\w*)?:.*", events) == []
