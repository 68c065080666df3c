"""Prepares that fail, stall or outlive their deadline."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.kubelet import Refused
from harness.node import ODD
from harness.waiting import wait_for, wait_until_equal

pytestmark = pytest.mark.concurrency


@pytest.mark.parametrize(
    ("order", "cause"), [("fail-prepare", "says fail-prepare"), ("crash", "SIGABRT in prepare")]
)
def test_a_failure_at_the_second_device_undoes_the_first(node, kubelet, order, cause):
    node.tell_chip("chip-1", order)
    with pytest.raises(Refused, match=cause):
        kubelet.prepare(node.claim("chip-0", "chip-1"))
    wait_until_equal(node.leftovers, [])
    assert kubelet.can_prepare(node.claim("chip-0"))


def test_a_failed_spec_write_undoes_the_prepare(node, kubelet):
    node.cdi_dir.write_text("not a directory")
    claim = node.claim("chip-0")
    with pytest.raises(Refused, match=f"cannot write {node.cdi_dir}"):
        kubelet.prepare(claim)
    assert node.leftovers() == []
    node.cdi_dir.unlink()
    assert kubelet.can_prepare(claim)


def test_a_stalled_prepare_delays_no_other_claim_and_no_health_report(node, kubelet):
    node.tell_chip("chip-0", "hang")
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(kubelet.prepare, node.claim("chip-0"))
        wait_for(node.records)
        for _ in range(5):
            other = node.claim("chip-1")
            kubelet.prepare(other, timeout=5)
            kubelet.unprepare(other)
        node.tell_chip("chip-2", "unhealthy")
        node.wait_for_taints({"chip-2": "unhealthy:NoSchedule"})
        assert not stalled.done()
        node.tell_chip("chip-0", None)
        assert stalled.result()[0].device_name == "chip-0"


def test_a_stalled_prepare_is_answered_in_time_and_its_retry_gets_the_result(node, kubelet):
    node.tell_chip("chip-0", "hang")
    claim = node.claim("chip-0")
    with pytest.raises(Refused, match="timed out"):
        kubelet.prepare(claim, timeout=2)
    node.tell_chip("chip-0", None)
    assert kubelet.can_prepare(claim)
    assert node.setups() == {"chip-0": [claim.uid]}


def test_a_prepare_that_ends_after_its_unprepare_is_undone(node, kubelet):
    node.tell_chip("chip-0", "hang")
    late, following = node.claim("chip-0"), node.claim("chip-0")
    with pytest.raises(Refused, match="timed out"):
        kubelet.prepare(late, timeout=2)
    kubelet.unprepare(late)
    with pytest.raises(Refused, match=f"held by claim default/{late.name}"):
        kubelet.prepare(following)
    node.tell_chip("chip-0", None)
    wait_until_equal(node.leftovers, [])
    kubelet.prepare(following)
    assert node.setups() == {"chip-0": [following.uid]}


def test_a_prepare_that_never_returns_costs_its_host_and_frees_the_device(node):
    node.install("fake", chips=1)
    node.config["timeouts"]["prepare_seconds"] = 1
    node.tell_chip("chip-0", "hang")
    node.start()
    assert not node.kubelet().can_prepare(node.claim("chip-0"))
    node.agent.wait_for_log("hung in prepare for 3 s")
    wait_until_equal(node.leftovers, [])


def test_cleanup_that_is_owed_outlasts_a_restart_and_blocks_reuse(node):
    node.install("odd")
    node.start()
    old, new = (node.claim("chip-0", driver=ODD) for _ in range(2))
    node.kubelet(ODD).prepare(old)
    node.tell_odd("fail unprepare")
    node.kubelet(ODD).unprepare(old)
    assert node.specs() == []
    node.restart()
    node.wait_for_taints({"chip-0": "degraded:NoSchedule"}, ODD)
    with pytest.raises(Refused, match="until its backend has cleaned up"):
        node.kubelet(ODD).prepare(new)
    node.tell_odd()
    node.wait_for_taints({}, ODD)
    assert node.kubelet(ODD).can_prepare(new)


@pytest.mark.parametrize("trouble", ["fails to open", "is removed", "is junk"])
def test_a_claim_is_released_while_its_backend_cannot_start(node, trouble):
    library = node.install("odd")
    node.start()
    claim = node.claim("chip-0", driver=ODD)
    node.kubelet(ODD).prepare(claim)
    node.agent.stop()
    node.tell_odd("fail open")
    if trouble == "is removed":
        library.unlink()
    elif trouble == "is junk":
        library.write_text("junk")
    node.start()
    node.kubelet(ODD).unprepare(claim)
    assert (len(node.specs()), len(node.records())) == (0, 1)

    node.tell_odd()
    node.install("odd")
    wait_until_equal(node.records, [])
    assert "unprepare" in (node.backend_dir / "odd.so.calls").read_text().split()


def test_many_claims_at_once_never_share_a_device(node):
    node.install("fake", chips=6)
    node.start()
    kubelet = node.kubelet()

    def churn(worker):
        for turn in range(12):
            chip = f"chip-{(worker + turn) % 5}"
            claim = node.claim(chip)
            wait_for(lambda claim=claim: kubelet.can_prepare(claim))
            assert node.setups()[chip] == [claim.uid]
            kubelet.unprepare(claim)
            if worker == 0:
                node.tell_chip("chip-5", "degraded" if turn % 2 else "healthy")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(churn, range(8)))
    assert node.leftovers() == []


def test_calls_overlap_only_in_a_backend_that_allows_it(node):
    node.install("odd")
    node.tell_odd("slow")
    node.start()
    calls = node.backend_dir / "odd.so.calls"

    def overlaps():
        claims = [node.claim(f"chip-{n}", driver=ODD) for n in (0, 1)]
        assert not any(r.error for r in node.kubelet(ODD).prepare_batch(*claims).values())
        node.kubelet(ODD).unprepare(*claims)
        return "overlapping" in calls.read_text()

    assert not any(overlaps() for _ in range(10))
    node.tell_odd("slow", "concurrent")
    node.restart()
    wait_for(overlaps)


def test_a_retry_that_was_cancelled_does_not_run_after_the_unprepare(node, kubelet):
    node.tell_chip("chip-0", "hang")
    claim = node.claim("chip-0")
    with pytest.raises(Refused, match="timed out"):
        kubelet.prepare(claim, timeout=1.5)
    retrying = node.kubelet()
    with ThreadPoolExecutor() as pool:
        pool.submit(retrying.prepare, claim)
        kubelet.unprepare(claim)
        retrying.channel.close()
    node.agent.wait_for_log("cannot prepare", count=2, timeout=10)
    node.tell_chip("chip-0", None)
    wait_until_equal(node.leftovers, [])
    assert ": prepared claim" not in node.agent.log


def test_a_stalled_backend_that_takes_one_call_at_a_time_turns_unknown(node):
    node.config["timeouts"] = {"call_seconds": 1, "unknown_seconds": 1}
    node.install("odd")
    node.tell_odd("hang prepare")
    node.start()
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(node.kubelet(ODD).prepare, node.claim("chip-0", driver=ODD))
        node.wait_for_taints(dict.fromkeys(["chip-0", "chip-1"], "unknown:NoSchedule"), ODD)
        assert "one call at a time" in node.agent.probe("/readyz")[1]
        node.tell_odd()
        assert stalled.result()
    node.wait_for_taints({}, ODD)
