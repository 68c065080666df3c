"""A release from its installation to the next one, alone, beside another and in a parent chart."""

import os

import pytest
from harness.accelerator_config import CONFIGS, ONLY_FAKE, Config, wait_until_served
from harness.chart import CHART, CommandError, parent_chart, run
from harness.release import CRD, is_ready
from harness.waiting import wait_for, wait_until_equal

# Their objects, without the wait for their pods.
IDLE = {
    "controller": {"enabled": True, "replicas": 0},
    "kubeletPlugin": {"nodeSelector": {"a": "b"}},
}


def test_a_subchart_serves_pods_is_rolled_back_from_a_bad_image_and_is_turned_off(
    node, release, root
):
    shared = {"imageRegistry": os.environ["REGISTRY"], "storageClass": "fast"}
    parent = parent_chart(root, {"global": shared, "polydra": {"backends": ONLY_FAKE}})
    upgrade = ("upgrade", "--install", "--create-namespace", "polydra", parent)
    notes = release.helm(*upgrade, "--render-subchart-notes")
    assert "Node Feature Discovery" in notes
    release.wait_until_rolled_out()
    pod = node.run_pod()

    release.helm(*upgrade, "--set=polydra.image.tag=absent")
    wait_for(lambda: "ErrImagePull" in release.events(), "the bad image", timeout=60)
    release.helm("rollback", "polydra")
    wait_until_equal(lambda: [*map(is_ready, release.agents())], [True], timeout=60)
    assert pod.container["restartCount"] == 0
    pod.delete()

    release.helm(*upgrade, "--set=polydra.enabled=false")
    assert release.helm("get", "manifest", "polydra").strip() == ""


def test_configs_outlast_a_reinstallation_and_a_second_release_fits_beside(node, release):
    def second(*flags):
        own = "--set=controller.enabled=true,controller.replicas=0,kubeletPlugin.nodeSelector.a=c"
        return release.helm("upgrade", "--install", "second", CHART, own, *flags)

    try:
        release.apply(**IDLE)
        wait_until_served(node.api)
        Config(node.api, "kept", runAgent=False)
        assert "acceleratorconfigs.polydra.dev" in release.helm("uninstall", "polydra")
        release.apply(**IDLE)

        with pytest.raises(CommandError, match="cannot be imported"):
            second()
        second("--set=deviceClasses.create=false,controller.installCRD=false")
        release.uninstall()
        second("--take-ownership")
        owner = node.api.get(CRD)["metadata"]["annotations"]["meta.helm.sh/release-name"]
        assert owner == "second"
        assert [one["metadata"]["name"] for one in node.api.get(CONFIGS)["items"]] == ["kept"]
    finally:
        release.helm("uninstall", "second", "--ignore-not-found")
        release.remove_configs()


@pytest.mark.parametrize(("mode", "is_named"), [("dra", True), ("device-plugin", False)])
def test_the_notes_name_the_gate_that_limits_need(release, mode, is_named):
    minor = int(release.api.get("/version")["minor"].rstrip("+"))
    notes = run("helm", "install", "polydra", CHART, "--dry-run=server", f"--set=mode={mode}")
    assert ("DRAExtendedResource" in notes.partition("NOTES:")[2]) == (is_named and minor < 36)
