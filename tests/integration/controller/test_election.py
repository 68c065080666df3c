"""One of several controllers acts."""

import signal

import pytest
from harness.controller import run_controller_command
from harness.waiting import wait_for

pytestmark = pytest.mark.concurrency


def candidate(controllers, seconds=2):
    return controllers.start("--election-enabled=true", f"--election-lease-seconds={seconds}")


def pair(controllers, seconds):
    first = candidate(controllers, seconds)
    first.wait_for_log("info leading")
    second = candidate(controllers)
    second.wait_for_log("standing by, since")
    return first, second


def test_a_leader_that_stops_hands_over_without_the_wait(controllers):
    first, second = pair(controllers, seconds=600)
    for one in (first, second):
        one.wait_until_ready()
    assert first.metric("polydra_controller_leader") == [1]
    assert second.metric("polydra_controller_leader") == [0]
    assert second.metric("polydra_controller_passes_total") == []
    first.stop()
    second.wait_for_log("info leading")


def test_a_frozen_leader_is_replaced_and_ends_when_it_thaws(controllers):
    first, second = pair(controllers, seconds=4)
    first.process.send_signal(signal.SIGSTOP)
    second.wait_for_log("info leading")
    first.process.send_signal(signal.SIGCONT)
    assert first.process.wait(timeout=30) == 3
    assert "lost the leader lease polydra-controller; exiting" in first.log
    first.kill()
    second.kill()


def test_it_is_alive_but_not_ready_while_it_cannot_have_a_lease(controllers):
    controller = controllers.start("--election-enabled=true", "--namespace=no-such")
    wait_for(lambda: "no-such/polydra-controller" in controller.probe("/readyz")[1])
    assert controller.probe("/readyz")[0] == 503
    assert controller.probe("/healthz")[0] == 200


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[election]\nlease_secnds = 3", 'c.toml:2: unknown key "election.lease_secnds"'),
        ("election.lease_seconds = 1", "election.lease_seconds must be from 2 to 3600"),
        ("[backends.tpu]", 'unknown key "backends"'),
        ("", "no API server is known"),
    ],
)
def test_bad_settings_are_named(root, content, message):
    (root / "c.toml").write_text(content)
    done = run_controller_command("run", "--config", root / "c.toml")
    assert done.returncode == 1
    assert message in done.stderr
