"""What a node asks of the API server at its start, for a pod, and after the server's restart."""

import re
import time
from collections import Counter
from statistics import mean

from harness.waiting import wait_for

from ..arena import UNTHROTTLED, Arena
from ..driver import OURS, Driver
from ..results import Results, amount
from ..server import Request

UNANSWERED = re.compile(r'^polydra_api_requests_total\{.*code="none".*\} (\S+)$', re.MULTILINE)


def summary(nodes: list[list[Request]]) -> str:
    """By kind, for the average node."""
    kinds = Counter(request.kind for node in nodes for request in node)
    return ", ".join(f"{amount(n / len(nodes))} {kind}" for kind, n in kinds.items()) or "none"


def _unanswered(driver: Driver) -> float:
    return sum(map(float, UNANSWERED.findall(driver.scrape())))


def measure(arena: Arena, results: Results) -> None:
    server = arena.server
    contenders = [one for one in arena.contenders if one.name != UNTHROTTLED]
    drivers = arena.serve(contenders * arena.sizes.fleet, audited=True)
    ours = [driver for driver in drivers if driver.contender == OURS]

    def count(occasion: str, since: float) -> None:
        sent = {
            one.name: [server.requests(d.name, since) for d in drivers if d.contender == one]
            for one in contenders
        }
        results.add(f"API requests {occasion}", "", {n: mean(map(len, sent[n])) for n in sent})
        results.notes.append(f"Requests {occasion}: {summary(sent[OURS.name])}.")

    def watches(driver: Driver, since: float) -> list[Request]:
        return [one for one in server.requests(driver.name, since) if one.verb == "watch"]

    arena.wait_until_quiet(ours[-1])
    count("at start", 0)

    since = time.time()
    claims = [driver.start_pod() for driver in drivers]
    time.sleep(arena.sizes.pod_time)
    for driver, claim in zip(drivers, claims, strict=True):
        driver.unprepare(claim)
        driver.hold()
    arena.wait_until_quiet(ours[-1])
    count("for a pod", since)

    since = time.time()
    server.restart()
    ready = time.time()
    wait_for(lambda: all(watches(one, since) for one in drivers), "all to watch again", timeout=90)
    arena.wait_until_quiet(ours[-1])
    count("after an API server restart", since)
    attempts = mean(_unanswered(driver) for driver in ours)
    back = [watches(driver, since)[0].time - since for driver in ours]
    results.notes.append(
        f"The restart took {ready - since:.1f} s. An agent made {amount(attempts)} "
        f"attempts that had no answer, and watched again {min(back):.1f} to {max(back):.1f} s "
        "after the server died."
    )

    unconfined: Counter[str] = Counter({one.name: 0 for one in contenders})
    for driver in drivers:
        for request in server.requests(driver.name):
            own = {f"spec.nodeName={driver.name}", f"metadata.name={driver.name}"}
            confined = not own.isdisjoint(request.selector.split(","))
            unconfined[driver.contender.name] += request.verb in ("list", "watch") and not confined
    results.add("Lists and watches beyond the node", "", dict(unconfined))
