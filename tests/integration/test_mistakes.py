"""What an operator or a tenant is told of a mistake that nothing can refuse."""

from harness.commands import listed
from harness.device_manager import DeviceManager
from harness.furiosa_host import FuriosaHost
from harness.node import FAKE, opaque
from harness.tenant import reserve
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal


def test_a_device_plugin_withholds_what_claims_hold_and_is_not_ready_until_they_go(node, request):
    node.install("fake", chips=3, partitions=2)
    node.start()
    claims = [node.claim("chip-0"), node.claim("chip-1-part-0")]
    node.write_kubelet_state({claim: node.kubelet().prepare(claim) for claim in claims})
    node.agent.stop()
    node.config["mode"] = "device-plugin"
    manager = DeviceManager(node.kubelet_dir)
    manager.start()
    request.addfinalizer(manager.stop)
    node.start()
    plugin = manager.next_plugin()
    assert plugin.health() == {"chip-0": "Unhealthy", "chip-1": "Unhealthy", "chip-2": "Healthy"}
    wait_for(lambda: "and 1 more, whose pods can end only" in node.agent.probe("/readyz")[1])
    assert node.agent.probe("/readyz")[0] == 503

    node.write_kubelet_state({})
    for claim in claims:
        assert node.command("claims", "forget", claim.uid).returncode == 0
    node.agent.wait_until_ready()
    wait_until_equal(lambda: set(plugin.health().values()), {"Healthy"})


def test_a_mistyped_opaque_driver_is_warned_of_and_another_vendors_is_not(node):
    names = ["gpu.example.com", "fake", "fkae.polydra.dev", "polydra.dev", f"big.{FAKE}"]
    node.install("fake", chips=len(names))
    node.start()
    for number, name in enumerate(names):
        claim = node.claim(f"chip-{number}", config=[opaque({"note": "hello"}, name)])
        pod = reserve(node, claim)
        assert "FAKE_NOTE" not in node.container(node.kubelet().prepare(claim)).env
        if number > 0:
            node.agent.wait_for_log(f'the driver "{name}" .*set opaque.driver to {FAKE}')
    assert names[0] not in node.agent.log
    path = f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={pod}"
    (event,) = wait_for(lambda: node.api.get(path)["items"])
    assert (event["type"], event["reason"]) == ("Warning", "ClaimParametersIgnored")


def test_the_model_that_a_listing_shows_can_be_selected(node):
    TpuHost(node.host_root, "v6e", 1)
    TtHost(node.host_root)
    FuriosaHost(node.host_root, count=1)
    node.install("tpu", accelerator="tpu-v6e-slice")
    node.install("tt")
    node.install("furiosa", partitions=[])
    node.start().wait_until_ready()
    devices = listed(node.command("devices", "-o", "json"))
    assert len(devices) == 3
    for device in devices:
        assert node.attributes(device["name"], device["driver"])["model"] == device["model"]
