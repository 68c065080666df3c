"""Backends that are not in the image."""

import shutil

from harness.build import BACKENDS
from harness.cluster import request
from harness.node import FAKE
from harness.release import HOST_BACKENDS, push_busybox_with

ACME, LOCAL = "acme.example.com", "local.example.com"


def test_built_in_vendor_and_host_backends_serve_one_pod(node, release):
    library = BACKENDS / "fake.so"
    image = push_busybox_with("acme", {"/usr/lib/dra-backends/acme.so": library.read_bytes()})
    # It must not get in the built-in one's way.
    (HOST_BACKENDS / "fake.so").write_text("left by an old package")
    release.install(
        backends={
            "fake": {"chips": 1},
            "acme": {"chips": 2, "driver_name": ACME},
            "local": {"chips": 3, "driver_name": LOCAL},
        },
        backendImages=[{"name": "acme", "image": image}],
        # Neither may leave the copy open to another user, or the agent would refuse it.
        kubeletPlugin={
            "podSecurityContext": {"fsGroup": 1234},
            "containers": {"init": {"securityContext": {"runAsUser": 1234, "runAsNonRoot": True}}},
        },
        deviceClasses={
            "extra": [
                {
                    "name": name,
                    "driver": name,
                    "selector": f'device.attributes["{name}"].index == {n}',
                }
                for name, n in ((ACME, 1), (LOCAL, 2))
            ]
        },
    )
    node.wait_for_devices(2, ACME)
    shutil.copy(library, HOST_BACKENDS / "local.so")
    node.wait_for_devices(3, LOCAL)

    pod = node.run_pod(request("a", FAKE), request("b", ACME), request("c", LOCAL))
    assert pod.run("ls /dev/fake | xargs") == "0 1 2"
    assert release.agent["status"]["containerStatuses"][0]["restartCount"] == 0
