"""The first release's agent and today's on one state directory. `run` starts these tests."""

import itertools
import shutil
import subprocess
from contextlib import suppress

import pytest
from e2e.cluster.conftest import api, node  # noqa: F401 (fixtures)
from harness.api import CLAIMS, SLICES
from harness.build import BUILD
from harness.churn import pods_coming_and_going
from harness.cluster import PODS, request
from harness.commands import listed, polydra
from harness.kubelet import Kubelet, Refused
from harness.node import FAKE, Node
from harness.plugin_watcher import PluginWatcher
from harness.program import Program, clean_environment
from harness.tpu_host import TpuHost
from harness.tpu_node import TPU
from harness.waiting import wait_until_equal


@pytest.fixture
def builds(first_release):
    return {"old": first_release / "build/release", "new": BUILD}


def arguments(host, build):
    """Each agent has the backends of its own build, as in an image."""
    return [f"--config={host.write_config()}", f"--backend-dir={build}/lib/dra-backends"]


def start(host, build, *drivers):
    command = [str(build / "bin/polydra"), "serve", *arguments(host, build)]
    host.agents.append(agent := Program(command, {}, host.root / f"agent-{len(host.agents)}.log"))
    for driver in drivers:
        agent.wait_for_log(f"{driver}: registered with the kubelet", timeout=90)
    agent.wait_until_ready()
    return agent


def test_the_first_release_runs_todays_backends_without_what_it_lacks(node, builds):  # noqa: F811
    node.install("fake", chips=1, partitions=2, on_demand=True)
    node.install("gpu", "gpu_like")
    command = [str(builds["old"] / "bin/polydra"), "serve", f"--config={node.write_config()}"]
    node.agents.append(agent := Program(command, {}, node.root / "agent-0.log"))
    agent.wait_for_log(f"{FAKE}: registered with the kubelet", timeout=90)
    node.add_class(FAKE, f'device.driver == "{FAKE}"')
    assert list(node.wait_for_devices(1)) == ["chip-0"]
    assert list(node.wait_for_devices(1, "gpu.example.com")) == ["gpu-0"]
    assert node.run_pod().run("ls /dev/fake") == "0"
    release = ["backend", "release", "fake", "--config", node.write_config(), "--", "true"]
    refusal = polydra(*release).stderr
    assert "version 0.1.0, which cannot release a backend" in refusal


def records(host):
    """Without the spare files that the first release keeps for later records."""
    found = []
    for file in host.state_dir.glob("drivers/*/claims/*"):
        with suppress(FileNotFoundError):
            if b'"spare":true' not in file.read_bytes():
                found.append(file)
    return found


def wait_until_nothing_is_left(host):
    wait_until_equal(lambda: [*host.specs(), *records(host), *host.setups()], [])


def ledger(host, build):
    """The claims that this build reads from the files, by UID. No running agent is asked."""
    copy = host.root / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(host.state_dir, copy, ignore=shutil.ignore_patterns("*.sock", "*.tmp"))
    command = [build / "bin/polydra", "claims", "-o", "json", *arguments(host, build)]
    result = subprocess.run(
        [*command, f"--state-dir={copy}"],
        env=clean_environment({}),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    return {one["uid"]: (one["state"], sorted(one["devices"])) for one in listed(result)}


def assert_ledger(host, builds, holders):
    """Both builds read exactly these claims, each has one record, and no file was set aside."""
    # First, since nothing may be removed while the directory is being copied.
    wait_until_equal(lambda: len(records(host)), len(holders))
    expected = {uid: ("prepared", sorted(devices)) for uid, devices in holders.items()}
    assert {name: ledger(host, build) for name, build in builds.items()} == dict.fromkeys(
        builds, expected
    )
    assert list(host.state_dir.glob("drivers/*/damaged/*")) == []


def allocated_to(pods):
    """The devices of each pod's claim, by the claim's UID."""
    holders = {}
    for pod in pods:
        (reference,) = pod.api.get(f"{PODS}/{pod.name}")["spec"]["resourceClaims"]
        claim = pod.api.get(f"{CLAIMS}/{reference['resourceClaimName']}")
        results = claim["status"]["allocation"]["devices"]["results"]
        holders[claim["metadata"]["uid"]] = [result["device"] for result in results]
    return holders


def devices_in(pod):
    return pod.run("ls /dev/fake/* /dev/accel* 2>/dev/null; true").split()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_pods_outlast_an_upgrade_and_a_rollback(node, builds, ending):  # noqa: F811
    TpuHost(node.host_root, "v4", 4)
    node.mirror_nodes()
    node.install("fake", chips=24)
    node.install("tpu")
    for driver in (FAKE, TPU):
        node.add_class(driver, f'device.driver == "{driver}"')
    residents = {}  # The devices that each pod saw when it started.

    def settle(*requests):
        for pod in [node.create_pod(node.request_claim(one)) for one in requests]:
            residents[pod.name] = pod, devices_in(pod.wait_until_running())
            assert residents[pod.name][1]

    def check():
        assert_ledger(node, builds, allocated_to(pod for pod, _ in residents.values()))
        assert all(len(holders) == 1 for holders in node.setups().values()), node.setups()

    def delete_oldest():
        residents.pop(next(iter(residents)))[0].delete()

    outgoing = start(node, builds["old"], FAKE, TPU)
    settle(request(), request(), request(driver=TPU, count=4), request(count=2))
    check()
    for build in (builds["new"], builds["old"]):
        containers = {name: pod.container["containerID"] for name, (pod, _) in residents.items()}
        with pods_coming_and_going(node) as wait_for_more:
            incoming = start(node, build, FAKE, TPU)
            wait_for_more()
            settle(request())
            delete_oldest()
        check()
        with pods_coming_and_going(node) as wait_for_more:
            getattr(outgoing, ending)()
            wait_for_more()
        check()
        for name, (pod, devices) in residents.items():
            assert pod.container["containerID"] == containers.get(
                name, pod.container["containerID"]
            )
            # The runtime reads the claim's spec again, whichever build wrote it.
            pod.restart_container()
            assert devices_in(pod) == devices
        settle(request())
        outgoing = incoming

    check()
    while residents:
        delete_oldest()
    wait_until_nothing_is_left(node)


@pytest.fixture
def bare_node(root, api):  # noqa: F811
    """A node without a kubelet, so that the test can choose the agent for each call."""
    name = root.name.replace("_", "x") + "x"
    api.create("/api/v1/nodes", {"metadata": {"name": name}})
    bare = Node(root, api, name)
    watcher = PluginWatcher(lambda: bare.kubelet_dir / "plugins_registry")
    yield bare
    bare.close()
    watcher.stop()
    for path in (CLAIMS, SLICES, f"/api/v1/nodes/{name}"):
        api.delete(path)


def test_either_agent_can_take_each_step_of_a_claim_while_they_overlap(bare_node, builds):
    host, kubelets, known = bare_node, {}, set()
    host.install("fake", chips=3)
    for name, build in builds.items():
        start(host, build, FAKE)
        (socket,) = set(host.kubelet_dir.glob(f"plugins_registry/{FAKE}*.sock")) - known
        known.add(socket)
        kubelets[name] = Kubelet(socket)

    # The first release reuses a released claim's file for another claim, whatever the file's name.
    # So `first` ends, `second` may take its file, and `first` comes back under the same UID.
    for preparer, releaser, reuser, repeater in itertools.product(kubelets.values(), repeat=4):
        first, second, rival = (host.claim(chip) for chip in ("chip-0", "chip-1", "chip-0"))
        answer = preparer.prepare(first)
        for kubelet in kubelets.values():
            assert kubelet.prepare(first) == answer
            with pytest.raises(Refused, match=first.name):
                kubelet.prepare(rival)
        releaser.unprepare(first)
        reuser.prepare(second)
        repeater.prepare(first)
        assert host.setups() == {"chip-0": [first.uid], "chip-1": [second.uid]}
        assert_ledger(host, builds, {first.uid: ["chip-0"], second.uid: ["chip-1"]})
        preparer.unprepare(second)
        assert_ledger(host, builds, {first.uid: ["chip-0"]})
        releaser.unprepare(first)
        wait_until_nothing_is_left(host)
