"""Runs of Google's Go driver that were recorded, and its command line."""

import json

import pytest
from harness.build import SOURCE
from harness.metadata_server import MetadataServer
from harness.tpu_host import Model
from harness.tpu_node import TPU, TpuNode

RUNS = json.loads((SOURCE / "tests/support/data/tpu-recorded.json").read_text())


def as_flags(tpu, config):
    tpu.start(*(f"--tpu-{name.replace('_', '-')}={value}" for name, value in config.items()))


def as_variables(tpu, config):
    # Its chart sets them all, to nothing where it has no value.
    for name in ("accelerator", "chip_count", "topology", "ici_resiliency"):
        tpu.environment[f"TPU_{name.upper()}"] = config.get(name, "")
    tpu.start()


def as_settings(tpu, config):
    tpu.start(**config)


@pytest.mark.parametrize(
    ("run", "start"),
    [
        pytest.param(run, start, id=f"{run['name']}-{start.__name__}")
        for run in RUNS
        for start in ((as_settings, as_flags, as_variables) if run["config"] else (as_variables,))
    ],
)
def test_a_recorded_run_is_reproduced(node, run, start):
    tpu, chips, expected = TpuNode(node), run["chips"], run["expect"]
    ids = (int(chips[key], 16) for key in ("pci_device", "pci_subsystem"))
    host = tpu.plug(Model(*ids, vfio=chips["interface"] == "vfio"), chips["count"])
    if run["tpu_env"]:
        host.write_tpu_env(run["tpu_env"])
    tpu.label(run["node_labels"])
    with MetadataServer(run["metadata"]) as server:
        tpu.use(server)
        start(tpu, run["config"])
        assert set(node.wait_for_devices(chips["count"], TPU)) == set(expected["devices"])
        for name, attributes in expected["devices"].items():
            assert attributes.items() <= node.attributes(name, TPU).items()
        (published,) = node.slices(TPU)
        assert published["spec"]["pool"]["name"] == node.name
        claim = tpu.claim()
        container = node.container(tpu.kubelet.prepare(claim))

    assert container.env == {
        **expected["env"],
        **{f"TPU_DEVICE_{name}_RESOURCE_CLAIM": claim.uid for name in expected["devices"]},
        "KUBERNETES_NODE_NAME": node.name,
    }
    assert sorted(container.nodes) == expected["device_nodes"]
    assert all(set(one["permissions"]) == set("mrw") for one in container.nodes.values())
    assert sorted(container.mounts) == expected["container_mounts"]
    assert container.mounts["/tmp/tpu_logs"]["options"] == ["rw", "nosuid", "nodev", "bind"]


@pytest.mark.parametrize("form", ["flags", "variables"])
def test_the_go_drivers_other_options_work(node, form):
    tpu = TpuNode(node)
    tpu.plug("v5p")
    (node.root / "env").write_text("ACCELERATOR_TYPE: 'v5p-16'\nTOPOLOGY: '2x2x2'\n")
    cdi_root, kubelet_dir = node.root / "other-cdi", node.root / "other"
    options = {
        "node-name": node.name,
        "cdi-root": cdi_root,
        "device-classes": "tpu",
        "kubelet-registrar-directory-path": kubelet_dir / "plugins_registry",
        "kubelet-plugins-directory-path": kubelet_dir / "plugins",
        "kubeconfig": node.config["kubernetes"].pop("kubeconfig"),
        "kube-api-qps": 50,
        "kube-api-burst": 100,
        "tpu-chip-count": 4,
        "tpu-env-file": node.root / "env",
    }
    tpu.environment["NODE_IP"] = "192.0.2.7"
    if form == "flags":
        tpu.start(*(str(word) for name, value in options.items() for word in (f"--{name}", value)))
    else:
        tpu.environment |= {k.upper().replace("-", "_"): str(v) for k, v in options.items()}
        tpu.start()
    node.cdi_dir, node.kubelet_dir = cdi_root, kubelet_dir
    tpu.wait_for_topology("2x2x2")
    assert tpu.kubelet.info.endpoint == str(kubelet_dir / "plugins" / TPU / "dra.sock")
    assert tpu.container().env["VBAR_CONTROL_SERVICE_URL"] == "192.0.2.7:8353"
