"""Kubernetes' device metadata files."""

import json
from pathlib import Path

from harness.api import CLAIMS
from harness.node import FAKE, METADATA, opaque
from harness.waiting import wait_for, wait_until_equal

GPU = "gpu.example.com"


def objects_in(mount):
    return [json.loads(line) for line in Path(mount["hostPath"]).read_text().splitlines()]


def test_each_request_has_a_file_under_the_name_that_its_pod_knows(node, kubelet):
    claim = node.claim({"device": "chip-0", "request": "a"}, {"device": "chip-1", "request": "b/x"})
    annotations = {"resource.kubernetes.io/pod-claim-name": "mine"}
    node.api.patch(f"{CLAIMS}/{claim.name}", {"metadata": {"annotations": annotations}})
    ((path, mount),) = node.container(kubelet.prepare(claim), "b").metadata.items()
    assert path == f"{METADATA}/resourceclaimtemplates/mine/b/{FAKE}-metadata.json"
    assert mount["options"] == ["ro", "bind"]
    assert Path(mount["hostPath"]).stat().st_mode & 0o777 == 0o644
    device = {"driver": FAKE, "pool": node.name, "name": "chip-1"}
    device["attributes"] = node.devices()["chip-1"]["attributes"]
    assert objects_in(mount) == [
        {
            "apiVersion": f"metadata.resource.k8s.io/{version}",
            "kind": "DeviceMetadata",
            "metadata": {
                "name": claim.name,
                "namespace": "default",
                "uid": claim.uid,
                "generation": 1,
            },
            "podClaimName": "mine",
            "requests": [{"name": "b/x", "devices": [device]}],
        }
        for version in ("v1beta1", "v1alpha1")
    ]
    written = objects_in(mount)
    Path(mount["hostPath"]).unlink()
    wait_for(lambda: len(node.metadata_files()) == 2 and objects_in(mount) == written)

    assert not node.command("claims", "forget", claim.uid, "--skip-cleanup").returncode
    node.restart()
    wait_for(lambda: not node.metadata_files(), "the stray files to be removed")


def test_a_file_follows_its_device_in_place(node):
    (node.host_root / "version").write_text("1.0.0")
    node.install("gpu", "gpu_like")
    node.start()
    config = {"apiVersion": "example.com/v1", "kind": "GpuConfig", "sharing": {"interval": "Long"}}
    claim = node.claim("gpu-0", driver=GPU, config=[opaque(config, GPU)])
    container = node.container(node.kubelet(GPU).prepare(claim))
    assert (container.env["GPU_KIND"], container.env["GPU_INTERVAL"]) == ("GpuConfig", "Long")
    mount = container.metadata[f"{METADATA}/resourceclaims/{claim.name}/chips/{GPU}-metadata.json"]
    inode = Path(mount["hostPath"]).stat().st_ino

    def seen():
        first = objects_in(mount)[0]
        return first["metadata"]["generation"], first["requests"][0]["devices"][0]["attributes"]

    node.replace_host_file("version", "2.0.0")
    wait_until_equal(seen, (2, {"driverVersion": {"version": "2.0.0"}}))
    assert Path(mount["hostPath"]).stat().st_ino == inode


def test_a_pod_starts_without_a_file_that_is_turned_off_or_cannot_be_written(node, kubelet):
    directory = node.kubelet_dir / "plugins" / FAKE / "polydra-metadata"
    directory.write_text("in the way")
    assert not node.container(kubelet.prepare(node.claim("chip-0"))).metadata
    node.agent.wait_for_log("containers get no device metadata files: cannot write")
    node.agent.stop()
    directory.unlink()
    node.config["kubernetes"]["device_metadata"] = False
    node.start()
    assert not node.container(node.kubelet().prepare(node.claim("chip-1"))).metadata
    assert not directory.exists()
