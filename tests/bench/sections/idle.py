"""CPU time and API requests while nothing happens, on an empty node and on one with a pod."""

import time

from ..arena import Arena
from ..driver import OURS
from ..processes import cpu_seconds
from ..results import Results, Target
from .requests import summary


def measure(arena: Arena, results: Results) -> None:
    empty, used = (arena.serve(arena.contenders, audited=True) for _ in range(2))
    for driver in used:
        driver.start_pod()
    time.sleep(arena.sizes.pod_time)
    arena.wait_until_quiet(used[0])

    pids = {driver: driver.pids for driver in empty + used}
    since, before = time.time(), {driver: cpu_seconds(pids[driver]) for driver in pids}
    time.sleep(arena.sizes.rest)
    spent = {driver: cpu_seconds(pids[driver]) - before[driver] for driver in pids}
    seconds = time.time() - since
    assert all(driver.pids == pids[driver] for driver in pids), "a process has come or gone"

    for state, drivers in (("empty node", empty), ("with a pod", used)):
        shares = {one.contender.name: 100 * spent[one] / seconds for one in drivers}
        results.add(f"Idle, {state}: share of a core", "%", shares, Target(0.1))
        asked = {one.contender.name: arena.server.requests(one.name, since) for one in drivers}
        writes = {name: sum(one.is_write for one in sent) for name, sent in asked.items()}
        results.add(f"Idle, {state}: API writes", "", writes, Target(0))
        results.notes.append(
            f"Requests in {seconds:.0f} s at rest, {state}: {summary([asked[OURS.name]])}."
        )
