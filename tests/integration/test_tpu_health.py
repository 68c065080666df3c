"""Each sign of an unhealthy TPU chip, and its recovery."""

import pytest
from harness.kubelet import Refused
from harness.tpu_node import TPU, TpuNode, geometry, vfio
from harness.waiting import wait_until_equal


@pytest.fixture
def tpu(node):
    return TpuNode(node)


def prompt(host):
    """Spares the wait for the next poll, after a change that raises no event."""
    host.write("dev/unrelated", "")
    host.path("dev/unrelated").unlink()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda host: host.remove_node(1), "a device node of 0000:00:05.0 is gone"),
        (lambda host: host.lose(1, keep_node=True), "0000:00:05.0 is gone from the PCI bus"),
        (lambda host: host.unbind(1, keep_node=True), "no kernel driver is bound to 0000:00:05.0"),
        (lambda host: host.set_fatal_errors(1, 2), "errors of 0000:00:05.0 rose to 2"),
    ],
    ids=["node", "bus", "driver", "aer"],
)
@pytest.mark.parametrize(("chip", "name"), [("v4", "accel1"), ("v6e", "1"), ("tpu7x", "2")])
def test_an_unhealthy_chip_stays_tainted_until_it_recovers(tpu, chip, name, fault, reason):
    host = tpu.serve(chip)
    before = tpu.attribute("index"), tpu.attribute("topology")
    fault(host)
    tpu.wait_for_health({name: "unhealthy"})
    wait_until_equal(lambda: reason in tpu.reason(name), True)
    assert (tpu.attribute("index"), tpu.attribute("topology")) == before
    host.restore(1)
    tpu.wait_for_health({})


def test_a_reset_is_refused_with_googles_own_way(node, tpu):
    tpu.serve("v6e")
    result = node.command("devices", "reset", "1")
    assert (result.returncode, "delete and recreate the TPU VM" in result.stderr) == (1, True)


def test_the_accel_drivers_status_counts(tpu):
    host = tpu.serve("v4")
    for status, expected in (("LAMED", "degraded"), ("DEAD", "unhealthy"), ("ALIVE", None)):
        host.set_status(2, status)
        prompt(host)
        tpu.wait_for_health({"accel2": expected} if expected else {})


def test_old_errors_and_absent_files_mean_nothing(tpu):
    host = tpu.plug("v4")
    host.set_fatal_errors(0, 7)
    host.path("sys/class/accel/accel1/status").unlink()
    tpu.start(devices=4)
    host.path(f"sys/bus/pci/devices/{host.address(2)}/aer_dev_fatal").unlink()
    host.set_fatal_errors(3, 1)
    tpu.wait_for_health({"accel3": "unhealthy"})


@pytest.mark.parametrize("when", ["at-start", "later"])
def test_a_chip_that_fails_every_query_leaves_three_usable(node, tpu, when):
    host = tpu.plug()
    if when == "later":
        tpu.start(devices=4)
    host.fail_queries(2)
    if when == "at-start":
        tpu.start(devices=4)
    (unhealthy,) = (name for name, index in tpu.attribute("index").items() if index == 2)
    tpu.wait_for_health({unhealthy: "unhealthy"})
    wait_until_equal(
        lambda: f"{host.address(2)} cannot be identified" in tpu.reason(unhealthy), True
    )
    assert set(tpu.container("0", "1").nodes) == vfio(0, 1)
    assert set(tpu.container("3").nodes) == vfio(3)
    host.restore(2)
    prompt(host)
    wait_until_equal(lambda: (set(node.devices(TPU)), node.taints(TPU)), (set("0123"), {}))


@pytest.mark.parametrize(
    ("chip", "fault", "name"),
    [
        ("v6e", "remove_node", "2"),
        ("v4", "remove_node", "accel2"),
        ("v4", "unbind", "missing-2"),
        ("v6e", "lose", "missing-2"),
    ],
)
def test_a_chip_lost_before_the_first_start_is_published_tainted(node, tpu, chip, fault, name):
    host = tpu.plug(chip)
    getattr(host, fault)(2)
    tpu.start(devices=4)
    tpu.wait_for_health({name: "unhealthy"})
    tpu.wait_for_topology("2x2")
    assert tpu.attribute("index")[name] == 2
    with pytest.raises(Refused, match=name):
        tpu.container(name)

    host.restore(2)
    names = {host.nodes(position)[0].rpartition("/")[2] for position in range(4)}
    wait_until_equal(lambda: (set(node.devices(TPU)), node.taints(TPU)), (names, {}))
    assert geometry(tpu.container().env).endswith("2x2 2,2,1 1,1,1")


def test_an_unseen_chip_keeps_claims_off_the_rest_of_an_indivisible_host(tpu):
    host = tpu.plug()
    host.lose(3)
    tpu.start(topology="4x4")
    tpu.wait_for_health({**dict.fromkeys("012", "degraded"), "missing-3": "unhealthy"})
    host.restore(3)
    tpu.wait_for_health({})
