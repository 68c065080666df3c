"""Device-plugin mode without any API server, with the test playing the kubelet."""

import fcntl

import grpc
import pytest
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal

CHIPS = [f"chip-{number}" for number in range(4)]


@pytest.fixture
def plugin(lone_node, manager):
    lone_node.install("fake", chips=4, partitions=2)
    lone_node.start()
    return manager.next_plugin()


def test_a_kubelet_whose_socket_is_new_when_it_answers_is_registered_with_once(lone_node, manager):
    manager.before_answering = (manager.directory / "kubelet.sock").touch
    lone_node.install("fake", chips=1)
    agent = lone_node.start()
    stream = manager.next_plugin().watch()
    assert next(stream)["chip-0"].health == "Healthy"
    lone_node.tell_chip("chip-0", "unhealthy")
    assert next(stream)["chip-0"].health == "Unhealthy"
    assert agent.log.count("registered with the kubelet") == 1


def serve_tpu(node, manager, count, **settings):
    host = TpuHost(node.host_root, "v6e", count)
    node.install("tpu", accelerator="tpu-v6e-slice", **settings)
    node.start()
    return host, manager.next_plugin()


def test_whole_chips_are_offered_and_their_health_is_streamed(lone_node, plugin):
    assert (plugin.request.version, plugin.request.resource_name) == ("v1beta1", "polydra.dev/fake")
    lone_node.agent.wait_until_ready()
    stream = plugin.watch()
    assert list(next(stream)) == CHIPS
    for order, health in (("degraded", "Unhealthy"), (None, "Healthy"), ("gone", "Unhealthy")):
        lone_node.tell_chip("chip-1", order)
        assert [one.health for one in next(stream).values()] == [
            "Healthy",
            health,
            *["Healthy"] * 2,
        ]


def test_a_pod_never_gets_two_replicas_of_a_chip_and_leaves_the_other_shares_alone(
    lone_node, manager
):
    lone_node.install("fake", chips=1, shares=2)
    lone_node.start()
    plugin, replicas = manager.next_plugin(), ["chip-0-replica-0", "chip-0-replica-1"]
    assert list(plugin.health()) == replicas
    with pytest.raises(grpc.RpcError, match="are replicas of the one device chip-0"):
        plugin.allocate(*replicas)
    for pod, replica in zip(("first", "second", "third"), [*replicas, replicas[0]], strict=True):
        plugin.allocate(replica, pod=pod)
        plugin.start(replica)
    assert len(lone_node.setups()["chip-0"]) == len(lone_node.records()) == 2
    for pod in ("second", "third"):
        manager.remove_pod(pod)
    wait_until_equal(lone_node.leftovers, [])


def test_a_chip_that_the_kubelet_has_granted_is_not_reset_until_its_pod_is_gone(
    lone_node, manager, plugin
):
    plugin.allocate("chip-0", pod="first")
    manager.stop()
    assert "of pod first holds it" in lone_node.command("devices", "reset", "chip-0").stderr
    manager.remove_pod("first")
    assert lone_node.command("devices", "reset", "chip-0").returncode == 0


def test_an_allocation_needs_no_cdi_and_has_no_side_effect(lone_node, plugin):
    answer = plugin.allocate("chip-2", "chip-0")
    assert answer.envs["FAKE_VISIBLE_CHIPS"] == "0,2"
    assert [(one.container_path, one.host_path, one.permissions) for one in answer.devices] == [
        ("/dev/fake/0", "/dev/null", "rw"),
        ("/dev/fake/2", "/dev/null", "rw"),
    ]
    assert not answer.cdi_devices
    assert not lone_node.leftovers()


@pytest.mark.parametrize(
    ("ids", "cause"),
    [(["chip-9"], "unknown device"), ([], "no device"), (["chip-0", "chip-0"], "twice")],
)
def test_a_wrong_allocation_is_refused_with_the_cause(plugin, ids, cause):
    with pytest.raises(grpc.RpcError, match=cause):
        plugin.allocate(*ids)


@pytest.mark.concurrency
def test_a_chip_is_set_up_once_for_each_pod_and_cleaned_up_after_it(lone_node, manager, plugin):
    setup = lone_node.control_dir / "setup/chip-0"
    plugin.allocate("chip-0", pod="first")
    plugin.start("chip-0")
    setup.write_text("as the first pod left it")
    lone_node.restart()
    plugin = manager.next_plugin()
    plugin.start("chip-0")
    assert setup.read_text() == "as the first pod left it"

    # The first pod has finished, but is not deleted.
    plugin.allocate("chip-0", pod="second")
    plugin.start("chip-0")
    assert len(lone_node.setups()["chip-0"]) == 1
    manager.remove_pod("second")
    wait_until_equal(lone_node.leftovers, [])


def test_pods_missing_from_a_dir_that_no_kubelet_uses_are_not_gone(lone_node, manager, plugin):
    manager.pod_resources.unlink()
    plugin.allocate("chip-0", pod="pod")
    plugin.start("chip-0")
    manager.remove_pod("pod")
    lone_node.config["log"] = {"level": "debug"}
    lone_node.restart().wait_for_log("cannot list the containers")
    assert list(lone_node.setups()) == ["chip-0"]
    manager.start()
    (manager.pods / "another").mkdir()
    wait_until_equal(lone_node.leftovers, [])


def test_a_claim_that_is_busy_when_its_pod_goes_is_released_soon_after(lone_node, manager, plugin):
    plugin.allocate("chip-0", pod="pod")
    plugin.start("chip-0")
    lone_node.config["log"] = {"level": "debug"}
    agent = lone_node.restart()
    agent.wait_for_log("cannot list the containers")
    (locks,) = lone_node.state_dir.glob("drivers/*/claims.lock")
    with locks.open("r+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        asked = agent.log.count("cannot list the containers")
        manager.remove_pod("pod")
        # The agent asks for that list half a second after it has seen a pod go.
        wait_for(lambda: agent.log.count("cannot list the containers") > asked)
        assert list(lone_node.setups()) == ["chip-0"]
    wait_until_equal(lone_node.leftovers, [])


def test_a_main_container_takes_over_from_its_init_container(lone_node, plugin):
    plugin.allocate("chip-0", pod="pod")
    plugin.allocate("chip-0", "chip-1", pod="pod")
    plugin.start("chip-0")
    plugin.start("chip-1", "chip-0")
    setups = lone_node.setups()
    assert setups["chip-0"] == setups["chip-1"]
    assert len(lone_node.records()) == 1


def test_a_failed_setup_keeps_the_container_from_starting(lone_node, plugin):
    lone_node.tell_chip("chip-0", "fail-prepare")
    with pytest.raises(grpc.RpcError, match="says fail-prepare"):
        plugin.start("chip-0")
    assert not lone_node.leftovers()


def test_preference_follows_the_backends_affinity(plugin):
    assert plugin.prefer(2, CHIPS[1:]) == ["chip-2", "chip-3"]
    assert plugin.prefer(2, CHIPS, "chip-1") == ["chip-0", "chip-1"]
    assert plugin.prefer(5, CHIPS) == []


def test_tpu_chips_have_numa_hints_and_come_in_sets_that_work(lone_node, manager):
    _, plugin = serve_tpu(lone_node, manager, 8)
    devices = next(plugin.watch())
    assert plugin.request.resource_name == "google.com/tpu"
    assert all(len(device.topology.nodes) == 1 for device in devices.values())
    assert plugin.prefer(4, list("1234567")) == list("4567")
    assert plugin.prefer(2, list("1356")) == []
    assert plugin.allocate(*"4567").envs["TPU_CHIPS_PER_HOST_BOUNDS"] == "2,2,1"
    with pytest.raises(grpc.RpcError, match="cannot give these devices.*init container.*only Kub"):
        plugin.allocate("1", "3")


def test_a_replayed_allocation_never_reaches_another_chip(lone_node, manager):
    host, plugin = serve_tpu(lone_node, manager, 4)
    plugin.allocate("0", pod="pod")
    plugin.start("0")
    lone_node.agent.stop()
    lone_node.reboot()
    host.renumber({0: 1, 1: 0})
    lone_node.start()
    with pytest.raises(grpc.RpcError, match="are now /dev/vfio/1.*delete the pod"):
        manager.next_plugin().start("0")


def test_a_group_that_is_all_or_nothing_stays_whole(lone_node, manager):
    lone_node.install("odd")
    lone_node.tell_odd("grouped", "unhealthy")
    lone_node.start()
    plugin = manager.next_plugin()
    assert set(plugin.health().values()) == {"Unhealthy"}
    assert plugin.prefer(1, CHIPS[:2]) == []
    with pytest.raises(grpc.RpcError, match="all or nothing"):
        plugin.allocate("chip-0")


def test_each_resource_has_a_plugin_and_edits_that_need_cdi_get_it(lone_node, manager):
    lone_node.install("awkward")
    lone_node.start()
    plugins = {p.request.resource_name: p for p in (manager.next_plugin(), manager.next_plugin())}
    assert list(plugins["awkward.example.com/device"].health()) == ["big"]
    answer = plugins["example.com/small"].allocate("small")
    assert not answer.envs
    plugins["example.com/small"].start("small")
    container = lone_node.resolve([one.name for one in answer.cdi_devices])
    assert container.mounts["/scratch"]["type"] == "tmpfs"
    assert container.env["AWKWARD_MODE"] == "1"


@pytest.mark.concurrency
def test_it_registers_with_each_new_kubelet_and_says_when_it_cannot(lone_node, manager, plugin):
    manager.start()
    assert manager.next_plugin().health() == plugin_health()
    manager.refusal = "no room"
    manager.start()
    wait_for(lambda: "no room" in lone_node.agent.probe("/readyz")[1])
    manager.stop()
    wait_for(lambda: "no kubelet listens" in lone_node.agent.probe("/readyz")[1])
    manager.refusal = ""
    manager.start()
    assert manager.next_plugin().health() == plugin_health()
    lone_node.agent.wait_until_ready()


def plugin_health():
    return dict.fromkeys(CHIPS, "Healthy")


def test_an_overlapping_agent_is_ready_and_takes_over(lone_node, manager, plugin):
    old = lone_node.agent
    lone_node.start().wait_until_ready()
    assert plugin.health() == plugin_health()
    old.kill()
    assert manager.next_plugin().health() == plugin_health()
    assert len(list(manager.directory.glob("polydra-*"))) == 1
