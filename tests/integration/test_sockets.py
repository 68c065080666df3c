"""Registration, and agents that overlap."""

import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api_server import write_kubeconfig
from harness.kubelet import Refused
from harness.node import FAKE
from harness.waiting import wait_for, wait_until_equal

SECOND_SOCKET = f"{FAKE}_1-reg.sock"


def sockets(node):
    return sorted(path.name for path in node.kubelet_dir.rglob("*") if path.is_socket())


def test_an_unregistered_driver_is_not_ready_and_names_the_path(node):
    node.kubelet_dir = node.root / "other root"
    node.install("fake", chips=1)
    node.watches_plugins = False
    node.start()
    wait_for(lambda: "has not registered it;" in node.agent.probe("/readyz")[1])
    status, body = node.agent.probe("/readyz")
    assert status == 503
    assert f"{node.kubelet_dir}/plugins_registry" in body
    assert "kubernetes.kubelet_dir" in body
    assert node.kubelet().info.endpoint.startswith(str(node.kubelet_dir))
    node.agent.wait_until_ready()


def test_a_socket_path_that_is_too_long_is_explained(node):
    node.kubelet_dir = node.root / ("k" * 80)
    node.install("fake", chips=1)
    node.start().wait_for_log("longer than 107 bytes; shorten")
    assert node.slices() == []


def test_deleted_sockets_come_back_and_a_stopped_agent_leaves_none(node, kubelet):
    for path in node.kubelet_dir.glob("plugins_registry/*.sock"):
        path.unlink()
    assert node.kubelet().can_prepare(node.claim("chip-0"))
    node.agent.stop()
    assert sockets(node) == []
    assert (len(node.devices()), len(node.specs())) == (4, 1)


def test_a_rival_drivers_socket_is_left_alone_until_it_stops(node):
    path = node.kubelet_dir / "plugins" / FAKE / "dra.sock"
    path.parent.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as rival:
        rival.bind(str(path))
        rival.listen(100)
        node.install("fake", chips=1)
        node.start().wait_for_log("another driver of this name is serving")
        assert node.slices() == []
    node.wait_for_devices(1)


@pytest.mark.concurrency
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_two_agents_share_claims_and_the_survivor_takes_over(node, proxy, kubelet, ending):
    old_agent, old = node.agent, kubelet
    node.start()
    new = node.kubelet(socket=SECOND_SOCKET)
    node.agent.wait_until_ready()
    assert new.info.endpoint != old.info.endpoint

    claim = node.claim("chip-0")
    assert old.prepare(claim) == new.prepare(claim)
    assert node.setups() == {"chip-0": [claim.uid]}
    with pytest.raises(Refused, match="is held by"):
        new.prepare(node.claim("chip-0"))
    new.unprepare(claim)
    assert old.can_prepare(node.claim("chip-0"))

    node.tell_chip("chip-1", "degraded")
    node.wait_for_taints({"chip-1": "degraded:NoSchedule"})
    node.agent.wait_for_log("chip-1 is degraded")
    getattr(old_agent, ending)()
    wait_until_equal(lambda: sockets(node), ["dra-1.sock", SECOND_SOCKET])
    node.tell_chip("chip-1", None)
    node.wait_for_taints({})
    assert proxy.slice_writes() == 3


@pytest.mark.concurrency
def test_of_two_agents_racing_for_a_device_exactly_one_wins(node):
    node.install("fake", chips=24)
    node.start()
    first = node.kubelet()
    node.start()
    kubelets = first, node.kubelet(socket=SECOND_SOCKET)
    batches = [[node.claim(f"chip-{n}") for n in range(24)] for _ in kubelets]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda k, batch: k.prepare_batch(*batch), kubelets, batches))
    won = [
        (uid, result) for answer in answers for uid, result in answer.items() if not result.error
    ]
    assert node.setups() == {result.devices[0].device_name: [uid] for uid, result in won}
    assert len(won) == 24


def test_a_stopping_agent_finishes_the_prepare_that_it_began(node, kubelet):
    node.tell_chip("chip-0", "hang")
    with ThreadPoolExecutor() as pool:
        preparing = pool.submit(kubelet.prepare, node.claim("chip-0"))
        wait_for(node.records)
        # As a service manager does: every process at once.
        for pid in (node.agent.process.pid, *node.agent.hosts().values()):
            os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not list(node.kubelet_dir.glob("plugins_registry/*.sock")))
        node.tell_chip("chip-0", None)
        assert node.container(preparing.result()).env["FAKE_VISIBLE_CHIPS"] == "0"


def test_a_hung_prepare_does_not_keep_the_agent_from_stopping(node, kubelet):
    node.tell_chip("chip-0", "hang")
    with ThreadPoolExecutor() as pool:
        pool.submit(kubelet.prepare, node.claim("chip-0"))
        wait_for(node.records)
        node.restart()
    wait_until_equal(node.leftovers, [])


def test_a_second_agent_that_the_api_server_refuses_is_not_ready(node, server, kubelet):
    cluster = {"server": server.url, "certificate-authority": str(server.authority.certificate)}
    wrong = write_kubeconfig(node.root / "wrong.conf", cluster, {"token": "wrong"})
    node.start(f"--kubeconfig={wrong}")
    node.kubelet(socket=SECOND_SOCKET)
    wait_for(lambda: "answered 401" in node.agent.probe("/readyz")[1])


def test_a_driver_without_devices_registers_only_while_the_kubelet_has_its_claim(node, kubelet):
    claim = node.claim("chip-0")
    node.write_kubelet_state({claim: []})
    node.agent.kill()
    shutil.rmtree(node.state_dir)
    node.install("fake", chips=0)
    node.start().wait_for_log("no devices; idle")
    node.kubelet().unprepare(claim)

    node.agent.kill()
    node.write_kubelet_state({})
    assert list(node.kubelet_dir.glob("plugins_registry/*.sock"))
    node.start()
    wait_until_equal(lambda: list(node.kubelet_dir.glob("plugins*/**/*.sock")), [])
