"""kill -9 at every step, and at random."""

import contextlib
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from harness.build import TEST_LIBRARIES
from harness.kubelet import Refused
from harness.node import ODD
from harness.waiting import wait_for, wait_until_equal


def start_with_backend(node):
    """An agent registers without a backend that is slow to start, and then cleans up only later."""
    node.start().wait_for_log("backend fake .*: serving")


def killed_at(node, step, call):
    """Whether a fresh agent died at that step of the call, rather than answering it."""
    trigger = node.root / "step"
    library = str(TEST_LIBRARIES / "kill_at_step.so")
    node.agent.kill()
    node.start(LD_PRELOAD=library, KILL_AT_STEP=str(trigger))
    kubelet = node.kubelet()
    node.agent.wait_until_ready()
    trigger.write_text(str(step))
    try:
        call(kubelet)
        return False
    except grpc.RpcError:
        return True
    finally:
        node.agent.kill()
        trigger.unlink()
        start_with_backend(node)


@pytest.fixture
def kubelet(node):
    """Of four chips, whose partitions are made on demand."""
    node.install("fake", chips=4, partitions=1, on_demand=True)
    node.start()
    node.wait_for_devices(8)
    return node.kubelet()


def each_step():
    yield from range(1, 100)
    pytest.fail("the call never got through")


@pytest.mark.parametrize("afterwards", ["retry", "unprepare", "silence"])
def test_a_kill_at_any_step_of_prepare(node, kubelet, afterwards):
    bystander = node.claim("chip-3")
    bystanders_devices = kubelet.prepare(bystander)
    at_rest = node.leftovers()
    for step in each_step():
        claim = node.claim("chip-0", "chip-1-part-0")
        died = killed_at(node, step, lambda kubelet, claim=claim: kubelet.prepare(claim))
        kubelet = node.kubelet()
        if afterwards == "retry":
            env = node.container(kubelet.prepare(claim)).env
            assert (env["FAKE_VISIBLE_CHIPS"], env["FAKE_INSTANCE_1_0"]) == ("0,1.0", claim.uid)
            assert set(node.setups()) == {"chip-0", "chip-1-part-0", "chip-3"}
        if afterwards == "silence":
            node.delete_claim(claim)
            node.write_kubelet_state({bystander: bystanders_devices})
            node.restart()
        else:
            kubelet.unprepare(claim)
        wait_until_equal(node.leftovers, at_rest)
        assert node.setups() == {"chip-3": [bystander.uid]}
        if not died:
            break
    assert step > 10
    assert not list(node.state_dir.glob("drivers/*/damaged"))


@pytest.mark.parametrize("afterwards", ["retry", "prepare"])
def test_a_kill_at_any_step_of_unprepare(node, kubelet, afterwards):
    for step in each_step():
        claim = node.claim("chip-0", "chip-1-part-0")
        node.kubelet().prepare(claim)
        died = killed_at(node, step, lambda kubelet, claim=claim: kubelet.unprepare(claim))
        kubelet = node.kubelet()
        if afterwards == "prepare":
            assert len(node.container(kubelet.prepare(claim)).nodes) == 2
            assert node.setups() == {"chip-0": [claim.uid], "chip-1-part-0": [claim.uid]}
        kubelet.unprepare(claim)
        assert node.leftovers() == []
        if not died:
            break
    assert step > 6


def test_no_chip_is_touched_unless_its_record_is_synced(node):
    trigger = node.root / "step"
    node.install("fake", chips=1)
    node.start(LD_PRELOAD=str(TEST_LIBRARIES / "kill_at_step.so"), KILL_AT_STEP=str(trigger))
    kubelet, claim = node.kubelet(), node.claim("chip-0")
    trigger.write_text("-1")
    with pytest.raises(Refused, match="cannot sync .*: Input/output error"):
        kubelet.prepare(claim)
    assert node.leftovers() == []
    assert not (node.control_dir / "setup").exists()
    trigger.unlink()
    kubelet.prepare(claim)
    trigger.write_text("-1")
    kubelet.unprepare(claim)
    assert node.leftovers() == []


def test_random_kills_lose_no_claim_and_share_no_device(node, kubelet):
    seed = int(os.environ.get("POLYDRA_SEED", "1"))
    print(f"POLYDRA_SEED={seed}")
    chance = random.Random(seed)
    answered = {}  # By chip: the claim that a pod could be running on, and its devices.
    in_doubt = {}  # By chip, so that no thread touches the entry of another.
    progress = threading.Semaphore(0)

    def churn(kubelet, chip):
        with contextlib.suppress(grpc.RpcError):
            while True:
                claim = answered.pop(chip)[0] if chip in answered else None
                if claim:
                    in_doubt[chip] = claim
                    kubelet.unprepare(claim)
                else:
                    in_doubt[chip] = claim = node.claim(chip)
                    answered[chip] = claim, kubelet.prepare(claim)
                del in_doubt[chip]
                progress.release()
                if chance.random() < 0.1:
                    return

    survivors = 0
    for _ in range(40):
        with ThreadPoolExecutor() as pool:
            workers = [pool.submit(churn, kubelet, f"chip-{n}") for n in range(4)]
            for _ in range(chance.randint(1, 20)):
                wait_for(lambda w=workers: progress.acquire(False) or all(x.done() for x in w))
            node.agent.kill()
            for worker in workers:
                worker.result()
        while progress.acquire(False):
            pass
        start_with_backend(node)
        kubelet = node.kubelet()
        kubelet.unprepare(*in_doubt.values())
        in_doubt.clear()
        assert node.setups() == {chip: [claim.uid] for chip, (claim, _) in answered.items()}
        assert len(node.records()) == len(node.specs()) == len(answered)
        for chip, (_, devices) in answered.items():
            assert node.container(devices).env["FAKE_VISIBLE_CHIPS"] == chip[-1]
        survivors += len(answered)
    assert survivors > 0
    rivals = [node.claim(chip) for chip in answered]
    assert all("is held by" in result.error for result in kubelet.prepare_batch(*rivals).values())
    kubelet.unprepare(*(claim for claim, _ in answered.values()))
    assert node.leftovers() == []


def test_an_unanswered_prepare_is_undone_although_no_unprepare_comes(node, kubelet):
    node.tell_chip("chip-1", "hang")
    with ThreadPoolExecutor() as pool:
        pool.submit(kubelet.prepare, node.claim("chip-0", "chip-1"))
        wait_for(node.setups)
        assert len(node.records()) == 1
        node.agent.kill()
    node.start()
    wait_until_equal(node.leftovers, [])


def test_a_hung_host_does_not_outlive_a_killed_agent(node):
    node.install("odd")
    node.start()
    node.wait_for_devices(2, ODD)
    host = node.agent.hosts()["odd"]
    os.kill(host, signal.SIGSTOP)  # It cannot even notice that its socket has closed.
    node.agent.kill()

    def gone():
        with contextlib.suppress(OSError), open(f"/proc/{host}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] == "Z"
        return True

    wait_for(gone)


def odd_calls(node, name):
    return (node.backend_dir / "odd.so.calls").read_text().split().count(name)


def test_a_spec_has_only_the_edits_from_after_the_backends_prepare(node):
    node.install("odd")
    node.tell_odd("counts-edits")
    node.start()
    node.wait_for_devices(2, ODD)
    kubelet, claim = node.kubelet(ODD), node.claim("chip-0", driver=ODD)
    assert int(node.container(kubelet.prepare(claim)).env["ODD_NUMBER"]) >= 2

    node.agent.kill()
    node.reboot()
    node.tell_odd("counts-edits", "hang prepare")
    node.start()
    node.wait_for_devices(2, ODD)
    kubelet = node.kubelet(ODD)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(kubelet.prepare, claim)
        wait_for(lambda: odd_calls(node, "prepare") == 2)
        node.tell_odd("counts-edits", "crash edits", "fail open")
        assert isinstance(first.exception(), Refused)
    with pytest.raises(Refused):
        kubelet.prepare(claim)


def test_a_retry_syncs_the_record_that_a_killed_agent_left(node):
    node.install("odd")
    node.start()
    node.wait_for_devices(2, ODD)
    claim = node.claim("chip-0", driver=ODD)
    node.tell_odd("hang edits")
    trigger = node.root / "step"
    with ThreadPoolExecutor() as pool:
        pool.submit(node.kubelet(ODD).prepare, claim)
        wait_for(lambda: any(file.suffix == ".record" for file in node.records()))
        node.agent.kill()
    # Or the agent would undo the record by itself, before the retry.
    node.tell_odd("hang open")
    trigger.write_text("-1")
    node.start(LD_PRELOAD=str(TEST_LIBRARIES / "kill_at_step.so"), KILL_AT_STEP=str(trigger))
    with pytest.raises(Refused, match="cannot sync"):
        node.kubelet(ODD).prepare(claim)
    assert odd_calls(node, "prepare") == 0
