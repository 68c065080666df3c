"""Pods through restarts, reboots and upgrades of all that is around them."""

import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.cluster import PODS, request
from harness.node import FAKE, ODD
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal

TPU = "tpu.google.com"
FIRST_CHIP = request(where="a.index == 0")


def test_the_same_pod_runs_again_after_a_reboot(fake):
    # Under an alias, as with a template. Otherwise a 1.34 kubelet with ResourceHealthStatus on
    # lists each device twice after the second prepare, and the API refuses the pod's status.
    pod = fake.create_pod(
        containers=[{"resources": {"claims": [{"name": "alias"}]}}],
        resourceClaims=[{"name": "alias", "resourceClaimName": fake.request_claim()}],
    ).wait_until_running()
    setups = fake.setups()
    fake.agent.kill()
    fake.signal_component("kubelet", signal.SIGSTOP)
    ctr = ["ctr", "-n", "k8s.io", "task"]
    for task in subprocess.check_output([*ctr, "ls", "-q"], text=True).split():
        subprocess.run([*ctr, "kill", "-s", "9", task], check=False)
    fake.reboot()
    fake.signal_component("kubelet")
    fake.serve()
    pod.wait_until_running(restarts=1)
    assert pod.run("ls /dev/fake") == "0"
    assert fake.setups() == setups


def test_a_restarted_kubelet_gets_its_slices_back_and_no_chip_is_reset(fake):
    pod = fake.run_pod()
    setups = fake.setups()
    for restart in (2, 3):
        old = fake.slices()[0]["metadata"]["uid"]
        fake.signal_component("kubelet")
        fake.agent.wait_for_log("registered with the kubelet", count=restart)
        wait_for(lambda old=old: [s for s in fake.slices() if s["metadata"]["uid"] != old])
    pod.restart_container()
    assert fake.setups() == setups
    assert fake.run_pod().run("ls /dev/fake") == "1"


def test_a_container_restarts_although_its_spec_was_deleted(fake):
    pod = fake.run_pod()
    fake.specs()[0].unlink()
    pod.restart_container()
    assert pod.run("ls /dev/fake") == "0"


def test_pods_run_on_and_can_be_deleted_when_state_and_specs_are_lost(fake):
    pod = fake.run_pod(FIRST_CHIP)
    setups = fake.setups()
    fake.agent.kill()
    shutil.rmtree(fake.state_dir)
    fake.specs()[0].unlink()
    fake.serve()
    assert "from the kubelet's checkpoint" in fake.agent.log
    assert not fake.kubelet().can_prepare(fake.claim("chip-0"))
    pod.restart_container()
    assert (pod.run("ls /dev/fake"), fake.setups()) == ("0", setups)
    pod.delete()
    wait_until_equal(fake.leftovers, [])


def test_a_force_deleted_pod_keeps_its_chip_until_it_has_really_stopped(fake):
    claim = fake.request_claim(FIRST_CHIP)
    old = fake.create_pod(claim).wait_until_running()
    setups = fake.setups()
    # The kubelet kills such a pod within two seconds, if the runtime lets it.
    with old.runtime_stalled():
        fake.api.delete(f"{PODS}/{old.name}?gracePeriodSeconds=0")
        fake.agent.stop()
        fake.serve()
        new = fake.create_pod(fake.request_claim(FIRST_CHIP))
        wait_for(lambda: f"is held by claim default/{claim}" in new.events())
        assert fake.setups() == setups
        (record,) = fake.records()
    # The kubelet may be trying the new pod again, whose record then follows at once.
    wait_for(lambda: not record.exists(), "the old claim to be released")
    assert new.retry().wait_until_running().run("ls /dev/fake") == "0"


def test_a_failing_and_a_stalled_pod_hold_up_no_other_and_can_be_deleted(fake):
    fake.tell_chip("chip-1", "fail-prepare")
    fake.tell_chip("chip-2", "hang")
    failing = fake.create_pod(fake.request_claim(request(where="a.index < 2", count=2)))
    stalled = fake.create_pod(fake.request_claim(request(where="a.index == 2")))
    wait_for(lambda: "says fail-prepare" in failing.events())
    fake.run_pod(request(where="a.index == 3")).delete()
    failing.delete()
    wait_for(lambda: "timed out: the backend is still at work" in stalled.events(), timeout=45)
    fake.tell_chip("chip-2", None)
    stalled.retry().wait_until_running().delete()
    wait_until_equal(fake.leftovers, [])


def test_a_pod_can_be_deleted_while_its_backend_cannot_start(node):
    node.install("odd")
    node.serve(ODD)
    pod = node.run_pod(request(driver=ODD))
    node.tell_odd("fail open")
    node.restart()
    pod.delete()
    assert len(node.records()) == 1
    node.tell_odd()
    wait_until_equal(node.leftovers, [])


def test_a_container_follows_its_chip_through_renumbering_and_never_gets_another(node):
    def plug(minors_by_number):
        for number, minor in minors_by_number.items():
            node.make_node(f"/dev/accel{number}", minor)

    host = TpuHost(node.host_root, "v4", 4)
    plug({0: 10, 1: 11, 2: 12, 3: 13})
    node.install("tpu")
    node.serve(TPU)
    pod = node.run_pod(request(driver=TPU, where="a.index == 0"))
    seen = "stat -c '%n %T' /dev/accel*"
    assert pod.run(seen) == "/dev/accel0 a"

    node.agent.stop()
    host.renumber({0: 1, 1: 0})
    plug({0: 11, 1: 10})
    node.serve(TPU)
    node.agent.wait_for_log("rewrote the CDI spec")
    pod.restart_container()
    assert pod.run(seen) == "/dev/accel1 a"

    host.lose(0)
    host.renumber({2: 1})
    plug({1: 12})
    node.wait_for_taints({"accel0": "unhealthy:NoSchedule"}, TPU)
    wait_until_equal(node.specs, [])


def test_a_wrong_kubelet_dir_is_not_ready_and_the_right_one_is(node):
    node.install("fake", chips=1)
    node.start(f"--kubelet-dir={node.root}/wrong")
    wait_for(lambda: "not offered until the kubelet" in node.agent.probe("/readyz")[1])
    wait_for(lambda: f"{node.root}/wrong/plugins_registry" in node.agent.probe("/readyz")[1])
    assert node.slices() == []
    node.agent.stop()
    node.serve()


@pytest.mark.timeout(600)
def test_no_pod_fails_while_agents_replace_each_other(node):
    node.install("fake", chips=8)
    node.serve()
    resident = node.run_pod()
    done, finished = threading.Event(), []

    def churn():
        while not done.is_set():
            pod = node.run_pod()
            chip = pod.env()["FAKE_VISIBLE_CHIPS"]
            assert len(node.setups()[f"chip-{chip}"]) == 1
            pod.delete()
            finished.append(pod)

    def after_more_pods(count):
        target = len(finished) + count
        wait_for(lambda: len(finished) >= target or any(w.done() for w in workers), timeout=120)

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(churn) for _ in range(3)]
        try:
            for ending in ("stop", "kill", "stop"):
                old = node.agent
                node.serve()
                after_more_pods(2)
                getattr(old, ending)()
                after_more_pods(2)
        finally:
            done.set()
        for worker in workers:
            worker.result()
    assert [pod.events() for pod in finished if "Failed" in pod.events()] == []
    assert len(list(node.kubelet_dir.glob(f"plugins_registry/{FAKE}*"))) == 1
    resident.delete()
    wait_until_equal(node.leftovers, [])
