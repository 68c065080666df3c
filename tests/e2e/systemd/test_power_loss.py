"""Power cuts, with the agent's state on ext4 on a disk that loses what was not flushed.

The agent can rebuild a lost record from a CDI spec or the kubelet's checkpoint, and drops one whose
claim is gone from the API. Each would hide a missing sync. So the specs are in /run, these tests
play a kubelet that keeps no checkpoint, and no claim is ever deleted or deallocated.
"""

import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from harness.api import Api
from harness.kubelet import Kubelet
from harness.node import FAKE, Node
from harness.vm import TIMEOUT
from harness.volatile_disk import VolatileDisk
from harness.waiting import wait_for, wait_until_equal

SEED = int(os.environ.get("POLYDRA_SEED", random.randrange(1 << 32)))
CUTS = int(os.environ.get("POLYDRA_CUTS", "5"))
STATE = "/var/lib/polydra"
CHIPS = [f"chip-{number}" for number in range(48)]
CALLERS = 4
NODE = "node-3"
DRA_SOCKET = f"/run/kubelet/plugins/{FAKE}/dra.sock"
DRA = f"""
node_name = "{NODE}"
kubernetes.kubeconfig = "/etc/admin.conf"
kubernetes.kubelet_dir = "/run/kubelet"
backends.fake.chips = {len(CHIPS)}
"""


class Machine:
    """The virtual machine together with the disk that holds its state."""

    def __init__(self, vm, disk):
        self.vm, self.disk = vm, disk

    def boot(self):
        if not self.vm.has_power:
            self.vm.power_on()
        self.disk.power_on()
        # Without these options, ext4 would make up for some missing syncs.
        self.vm.mount(self.disk.socket, STATE, "commit=3600,noauto_da_alloc")
        self.dra_address = self.vm.expose(DRA_SOCKET, 7000)

    def set_writeback(self, *, eager):
        """The kernel writes unsynced data back either almost at once, or never."""
        age = 1 if eager else 360_000
        self.vm.run(f"sysctl vm.dirty_expire_centisecs={age} vm.dirty_writeback_centisecs=5")

    def cut_power(self):
        self.vm.cut_power()
        return self.disk.cut_power()

    def listing(self, what):
        return json.loads(self.vm.run(f"polydra {what} -o json 2>/dev/null"))


@pytest.fixture(scope="module")
def booted_machine(vm, tmp_path_factory):
    machine = Machine(vm, VolatileDisk(tmp_path_factory.mktemp("disk"), SEED))
    machine.boot()
    yield machine
    vm.run("sync")
    machine.cut_power()
    vm.power_on()


@pytest.fixture
def machine(vm, booted_machine, service):
    print(f"POLYDRA_SEED={SEED}")
    vm.write("/etc/admin.conf", Path(os.environ["KUBECONFIG"]).read_text(), "600")
    vm.run("sync")
    booted_machine.set_writeback(eager=False)
    yield booted_machine
    if not vm.has_power:
        booted_machine.boot()


class RemoteKubelet(Kubelet):
    """Calls a driver's socket in the machine, so that every answer is known outside it."""

    def __init__(self, address):
        self.version = "v1"
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(address, options)
        grpc.channel_ready_future(self.channel).result(TIMEOUT)


def start_dra(machine, service):
    machine.vm.run("mkdir -p /run/polydra/fake")
    service.start(DRA)
    machine.vm.wait_until(f"test -S {DRA_SOCKET}")
    return RemoteKubelet(machine.dra_address)


class Calls:
    """Prepares and unprepares claims, and remembers what the agent has answered."""

    def __init__(self, node, chance):
        self.node, self.chance = node, chance
        self.chips = {}  # Of each claim that has not been told that it is unprepared.
        self.prepared = {}  # The answer for each claim whose unprepare has not begun.
        self.unprepared = set()
        self.answers = 0
        self._free = set(CHIPS)
        self._lock = threading.Lock()

    def unanswered(self):
        return [claim for claim in self.chips if claim not in self.prepared]

    def allocate(self):
        chips = self.chance.sample(sorted(self._free), self.chance.randint(1, 3))
        self._free.difference_update(chips)
        self.chips[claim := self.node.claim(*chips)] = chips
        return claim

    def prepare(self, kubelet, claim):
        answer = kubelet.prepare(claim)
        with self._lock:
            self.prepared[claim] = answer
            self.answers += 1

    def unprepare(self, kubelet, claim):
        kubelet.unprepare(claim)
        with self._lock:
            self._free.update(self.chips.pop(claim))
            self.unprepared.add(claim.uid)
            self.answers += 1

    def churn(self, kubelet, cut):
        """Until the power is cut. About half of the chips are held at any time."""
        try:
            while True:
                self._make_one_call(kubelet)
        except grpc.RpcError:
            if not cut.is_set():
                raise

    def _make_one_call(self, kubelet):
        with self._lock:
            if self.prepared and self.chance.randrange(3, len(CHIPS)) >= len(self._free):
                call, claim = self.unprepare, self.chance.choice(list(self.prepared))
                del self.prepared[claim]
            else:
                call, claim = self.prepare, self.allocate()
        call(kubelet, claim)


@pytest.fixture
def calls(root):
    api = Api(Path(os.environ["KUBECONFIG"]))
    api.ensure("/api/v1/nodes", {"metadata": {"name": NODE}})
    return Calls(Node(root, api, NODE), random.Random(SEED))


def cut_during_calls(machine, kubelet, calls):
    chance = calls.chance
    enough, cut = calls.answers + chance.randint(10, 60), threading.Event()
    with ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(calls.churn, kubelet, cut) for _ in range(CALLERS)]
        try:
            wait_for(
                lambda: calls.answers >= enough or any(one.done() for one in callers),
                "answers",
                TIMEOUT,
            )
            time.sleep(chance.uniform(0, 0.1))  # So that a cut does not always follow an answer.
        finally:
            cut.set()
            cached = machine.cut_power()
    kubelet.channel.close()
    for caller in callers:
        caller.result()
    print(
        f"cut after {calls.answers} answers: {len(calls.prepared)} claims prepared, "
        f"{len(calls.unanswered())} calls unanswered, {cached} sectors not flushed"
    )


def check_promises(machine, kubelet, calls):
    # These two come before any repeated prepare, which would make a lost record anew.
    listed = machine.listing("claims")
    held = {one["uid"]: set(one["devices"]) for one in listed if one["state"] != "releasing"}
    lost = [claim for claim in calls.prepared if held.get(claim.uid) != set(calls.chips[claim])]
    assert not lost, "answered claims have lost their devices"
    rivals = [calls.node.claim(calls.chips[claim][-1]) for claim in calls.prepared]
    for result in kubelet.prepare_batch(*rivals).values():
        assert "is held by claim" in result.error

    assert not calls.unprepared & held.keys(), "unprepared claims hold devices again"
    holders = Counter(chip for chips in held.values() for chip in chips)
    assert max(holders.values(), default=1) == 1, "a device is held twice"
    wait_until_equal(
        lambda: calls.unprepared & {one["uid"] for one in machine.listing("claims")},
        set(),
        TIMEOUT // 3,
    )

    for claim, answer in calls.prepared.items():
        assert kubelet.prepare(claim) == answer
    # A kubelet goes on with either call, depending on whether the pod still exists.
    for claim in calls.unanswered():
        calls.chance.choice([calls.prepare, calls.unprepare])(kubelet, claim)
    setups = machine.vm.run("cd /run/polydra/fake/setup; grep -r . || true").split()
    expected = [f"{chip}:{claim.uid}" for claim, chips in calls.chips.items() for chip in chips]
    assert sorted(setups) == sorted(expected), "each chip is set up once, for its holder"


@pytest.mark.timeout(TIMEOUT * (CUTS + 2))
def test_power_cuts_lose_no_answered_claim_and_share_no_device(service, machine, calls):
    kubelet = start_dra(machine, service)
    for number in range(CUTS):
        machine.set_writeback(eager=number % 2 == 1)
        cut_during_calls(machine, kubelet, calls)
        machine.boot()
        kubelet = start_dra(machine, service)
        check_promises(machine, kubelet, calls)
    kubelet.unprepare(*calls.prepared)
    wait_until_equal(lambda: machine.listing("claims"), [], TIMEOUT // 3)


def test_without_its_syncs_the_agent_would_lose_claims(service, machine, calls):
    """Shows that the test above can fail. With this filter, a sync succeeds and does nothing."""
    service.override("SystemCallFilter=~fsync:0 fdatasync:0")
    kubelet = start_dra(machine, service)
    calls.prepare(kubelet, calls.allocate())
    machine.cut_power()
    machine.boot()
    kubelet = start_dra(machine, service)
    with pytest.raises(AssertionError, match="answered claims have lost their devices"):
        check_promises(machine, kubelet, calls)


def test_device_names_and_the_backends_state_survive_a_power_cut(vm, service, machine):
    def start(host, chips):
        service.start(f"""
            mode = "standalone"
            host_root = "/mnt/{host}"
            backends.fake.chips = {chips}
            backends.tpu.accelerator = "tpu-v6e-slice"
            backends.tpu.tune_network = false""")
        fields = ("backend", "name", "hardware_id", "pci_address")
        return {tuple(one[field] for field in fields) for one in machine.listing("devices")}

    checksums = f"cd {STATE}; sha256sum backends/*/* drivers/*/devices"
    names = start("before-cut", chips=2)
    assert {name[0] for name in names} == {"fake", "furiosa", "tpu", "tt"}
    stored = vm.run(checksums)
    assert stored.count("slots.tsv") == 2 and "host.json" in stored
    machine.cut_power()

    machine.boot()
    assert vm.run(checksums) == stored
    assert start("after-cut", chips=1) == names
