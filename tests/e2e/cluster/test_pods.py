"""What pods get."""

import stat
import subprocess

from harness.build import SOURCE
from harness.cluster import Pod, request
from harness.node import FAKE
from harness.tpu_host import TpuHost
from harness.waiting import wait_until_equal

TPU = "tpu.google.com"


def test_pods_get_tpu_and_fake_chips_and_leave_nothing_behind(node):
    TpuHost(node.host_root, "v6e", 4)
    node.mirror_nodes()
    node.install("tpu", accelerator="tpu-v6e-slice")
    node.install("fake", chips=4)
    node.serve(TPU, FAKE)

    both = node.run_pod(request("tpus", TPU, count=None), request("fake"))
    assert both.run("find /dev/vfio -type c | sort").split() == [
        f"/dev/vfio/{name}" for name in ("0", "1", "2", "3", "vfio")
    ]
    assert both.env()["TPU_TOPOLOGY"] == "2x2"
    other = node.run_pod()
    chips = [pod.env()["FAKE_VISIBLE_CHIPS"] for pod in (both, other)]
    assert chips[0] != chips[1]
    assert other.run("ls /dev/fake /dev/vfio 2>/dev/null; true").split()[-1:] == [chips[1]]

    both.delete()
    other.delete()
    wait_until_equal(node.leftovers, [])


def test_bare_character_and_block_nodes_count_as_chips(node):
    for number, kind in enumerate([stat.S_IFCHR, stat.S_IFBLK] * 2):
        node.make_node(f"/dev/accel{number}", number, kind)
    (node.host_root / "dev").symlink_to("/dev")
    node.install("tpu", accelerator="tpu-v4-podslice")
    node.serve(TPU)
    pod = node.run_pod(request(driver=TPU, count=None))
    assert [line[0] for line in pod.run("ls -l /dev/accel*").splitlines()] == list("cbcb")


def test_one_container_can_use_all_chips_of_two_claims(fake):
    claims = fake.request_claim(request(count=2)), fake.request_claim()
    pod = fake.create_pod(*claims).wait_until_running()
    chips = pod.run("for chip in /dev/fake/*; do echo >$chip && basename $chip; done").split()
    env = pod.env()
    assert len(chips) == 3
    assert all(env[f"FAKE_CHIP_{chip}"] == f"/dev/fake/{chip}" for chip in chips)


def test_each_container_gets_its_own_request_with_parameters_as_written(fake):
    note = "quote\" '\n$(reboot) \x7f\x85\u2028 \u00e9\U0001f600 #: {}"
    config = [{"requests": ["a"], "opaque": {"driver": FAKE, "parameters": {"note": note}}}]
    claim = fake.request_claim(
        request("a", where="a.index < 2", count=2),
        request("b", where="a.index == 3"),
        config=config,
    )
    containers = [
        {"name": name, "resources": {"claims": [{"name": claim, "request": name}]}} for name in "ab"
    ]
    pod = fake.create_pod(claim, containers=containers).wait_until_running()
    assert (pod.env("a")["FAKE_VISIBLE_CHIPS"], pod.env("a")["FAKE_NOTE"]) == ("0,1", note)
    assert (pod.env("b")["FAKE_VISIBLE_CHIPS"], pod.run("ls /dev/fake", "b")) == ("3", "3")


def test_a_prioritized_request_falls_back_to_what_there_is(fake):
    choices = [
        {"name": name, "deviceClassName": FAKE, "count": count}
        for name, count in (("big", 8), ("small", 2))
    ]
    claim = fake.request_claim({"name": "chips", "firstAvailable": choices})
    resources = {"claims": [{"name": claim, "request": "chips"}]}
    pod = fake.create_pod(claim, containers=[{"resources": resources}]).wait_until_running()
    assert pod.env()["FAKE_VISIBLE_CHIPS"] == "0,1"


def test_an_admin_pod_joins_a_busy_chip_and_leaves_it_as_it_was(fake):
    owner = fake.run_pod(request(where="a.index == 0"))
    setups = fake.setups()
    config = [{"opaque": {"driver": FAKE, "parameters": {"note": "admin"}}}]
    admin = fake.run_pod(request(where="a.index == 0", adminAccess=True), config=config)
    assert (admin.run("ls /dev/fake"), admin.env()["FAKE_NOTE"]) == ("0", "admin")
    admin.delete()
    owner.restart_container()
    assert "FAKE_NOTE" not in owner.env()
    assert fake.setups() == setups


def test_the_scheduler_never_gives_out_a_chip_together_with_its_partition(node):
    node.install("fake", chips=1, partitions=2)
    node.serve()
    halves = [node.run_pod(request(where='a.unit == "partition"')) for _ in range(2)]
    assert {half.env()["FAKE_VISIBLE_CHIPS"] for half in halves} == {"0.0", "0.1"}
    whole = node.create_pod(node.request_claim(request(where='a.unit == "chip"')))
    whole.wait_until_unschedulable()


def test_the_readmes_example_runs(node):
    node.apply_example("fake/device-class.yaml")
    node.install("fake", chips=4, partitions=2)
    node.serve()
    example = (SOURCE / "packaging/examples/fake/pod.yaml").read_text()
    example = example.replace("image: busybox", "image: localhost/busybox:test")
    subprocess.run(["kubectl", "apply", "-f", "-"], input=example, text=True, check=True)
    wait_until_equal(lambda: Pod(node.api, "two-fake-chips").status["phase"], "Succeeded")
    output = subprocess.check_output(["kubectl", "logs", "two-fake-chips"], text=True).split()
    assert {"FAKE_VISIBLE_CHIPS=0,1", "FAKE_NOTE=hello"} <= set(output)
