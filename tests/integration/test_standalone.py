"""The CDI spec of standalone mode. tests/e2e/cluster/test_podman.py gives it to a real runtime."""

import json

import pytest
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal

KIND = "polydra.dev/fake"
EVERYTHING = ["chip-0", "chip-1", "chip-2", "pair-0", "all"]


@pytest.fixture
def machine(lone_node):
    lone_node.config["mode"] = "standalone"
    return lone_node


@pytest.fixture
def fake(machine):
    machine.install("fake", chips=3)
    machine.start().wait_until_ready()
    return machine


def test_each_device_each_group_and_all_are_there_once_it_is_ready(fake):
    assert fake.cdi_names(KIND) == EVERYTHING
    assert fake.resolve([f"{KIND}=pair-0"]).env["FAKE_VISIBLE_CHIPS"] == "0,1"
    assert list(fake.resolve([f"{KIND}=all"]).nodes) == [f"/dev/fake/{n}" for n in range(3)]
    assert json.loads(fake.specs()[0].read_text())["cdiVersion"] == "0.5.0"
    assert not fake.setups()
    assert not fake.kubelet_dir.exists()


@pytest.mark.concurrency
@pytest.mark.parametrize("order", ["unhealthy", "gone"])
def test_a_dead_device_leaves_with_its_groups_and_comes_back(fake, order):
    fake.tell_chip("chip-2", "degraded")
    fake.tell_chip("chip-1", order)
    wait_until_equal(lambda: fake.cdi_names(KIND), ["chip-0", "chip-2", "all"])
    assert fake.resolve([f"{KIND}=all"]).env["FAKE_VISIBLE_CHIPS"] == "0,2"
    fake.tell_chip("chip-1", None)
    wait_until_equal(lambda: fake.cdi_names(KIND), EVERYTHING)


def test_with_no_usable_device_there_is_no_spec(fake):
    for number in range(3):
        fake.tell_chip(f"chip-{number}", "unhealthy")
    wait_until_equal(fake.specs, [])


def test_partitions_have_names_but_are_not_in_all(machine):
    machine.install("fake", chips=2, partitions=2, exclude=["chip-1"])
    machine.start().wait_until_ready()
    assert machine.cdi_names(KIND) == ["chip-0", "chip-0-part-0", "chip-0-part-1", "all"]
    assert list(machine.resolve([f"{KIND}=all"]).nodes) == ["/dev/fake/0"]


def test_an_all_or_nothing_group_has_no_single_devices(machine):
    machine.install("odd")
    machine.tell_odd("grouped")
    machine.start().wait_until_ready()
    assert machine.cdi_names("odd.example.com/device") == ["both", "all"]


def test_a_set_that_the_backend_refuses_is_left_out_and_explained(machine):
    host = TpuHost(machine.host_root, "v6e", 4)
    machine.install("tpu", accelerator="tpu-v6e-slice")
    machine.start().wait_until_ready()
    host.lose(3)
    wait_until_equal(lambda: machine.cdi_names("google.com/tpu"), ["0", "1", "2", "pair-0"])
    machine.agent.wait_for_log("its CDI spec leaves out all: backend tpu cannot give")


def test_a_deleted_or_damaged_spec_is_restored(fake):
    (spec,) = fake.specs()
    content = spec.read_text()
    for damage in (spec.unlink, lambda: spec.write_text("{")):
        damage()
        wait_for(lambda: spec.exists() and spec.read_text() == content)


def test_the_spec_outlasts_the_agent_but_not_its_backend(fake):
    fake.agent.stop()
    assert fake.cdi_names(KIND) == EVERYTHING
    (fake.backend_dir / "fake.so").unlink()
    fake.start()
    wait_until_equal(fake.specs, [])


def test_another_mode_removes_the_spec(fake):
    fake.config["mode"] = "device-plugin"
    fake.restart()
    wait_until_equal(fake.specs, [])


def test_an_unwritable_spec_dir_is_named(machine):
    machine.cdi_dir.write_text("not a directory")
    machine.install("fake", chips=1)
    agent = machine.start()
    wait_for(lambda: f"not current: cannot write {machine.cdi_dir}" in agent.probe("/readyz")[1])
    machine.cdi_dir.unlink()
    agent.wait_until_ready()


def test_the_first_backend_dir_wins_and_a_later_one_may_appear(machine):
    first, second = machine.root / "first", machine.backend_dir
    machine.install("mine", "odd")
    machine.start("--backend-dir", f"{first}:{second}").wait_until_ready()
    first.mkdir(mode=0o755)
    machine.backend_dir = first
    machine.install("mine", "awkward")
    wait_until_equal(
        lambda: [s.name for s in machine.specs()], ["polydra-awkward.example.com.json"]
    )
