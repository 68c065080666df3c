"""Without Node Feature Discovery, the controller labels nodes, and other parts select by that."""

import pytest
import yaml
from harness.accelerator_config import Config, wait_until_served
from harness.api_server import write_kubeconfig
from harness.build import SOURCE
from harness.chart import CommandError, run
from harness.release import IN_NAMESPACE, NAMESPACE, push_busybox_with
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for

NODE = "/api/v1/nodes/node-1"
REPORTS = "/apis/polydra.dev/v1alpha1/nodefeaturereports"
PCI_LABEL = "feature.node.kubernetes.io/pci-1200_1e52.present"


def test_labels_bring_a_configs_agent_and_the_vbar_agent_to_their_node(node, release):
    api = node.api
    TtHost(node.host_root, count=2)
    TpuHost(node.host_root, "v6e", 4)
    node.root.chmod(0o755)
    program = "/vbar_control_agent_files/bin/vbar_control_agent"
    vbar = push_busybox_with("vbar", {program: b"#!/bin/sh\ntrap exit TERM; sleep inf & wait\n"})
    release.apply(
        controller={"enabled": True, "replicas": 1, "node_labels": {"enabled": True}},
        kubeletPlugin={"enabled": False, "containers": {"vbarControlAgent": {"image": vbar}}},
        vbarAgent={"enabled": True},
        hostPaths={"root": str(node.host_root)},
        metrics={"service": {"type": "NodePort", "port": 6254}},
    )

    def labels():
        return api.get(NODE)["metadata"]["labels"]

    def vbar_pods():
        selector = "labelSelector=app.kubernetes.io/component=vbar-agent"
        return api.get(f"{IN_NAMESPACE}/pods?{selector}")["items"]

    try:
        wait_for(lambda: PCI_LABEL in labels(), "a label that needs no agent", timeout=90)
        assert not release.agents()
        assert not vbar_pods()

        wait_until_served(api)
        example = yaml.safe_load(
            (SOURCE / "packaging/examples/configs/tenstorrent.yaml").read_text()
        )
        Config(api, "tenstorrent", nodeSelector=example["spec"]["nodeSelector"])
        wait_for(lambda: labels().get("polydra.dev/tt.count") == "2", "the agent's labels", 90)
        wait_for(
            lambda: any(pod["status"]["phase"] == "Running" for pod in vbar_pods()), timeout=90
        )
        (port,) = api.get(f"{IN_NAMESPACE}/services/polydra-exporter")["spec"]["ports"]
        assert port.keys() >= {"nodePort"}
        assert (port["port"], port["targetPort"]) == (6254, 9477)

        (report,) = api.get(REPORTS)["items"]
        assert report["metadata"]["ownerReferences"][0]["uid"] == api.get(NODE)["metadata"]["uid"]
        another = {**report, "metadata": {"name": "node-2"}}
        bound = ("--bound-object-kind=Node", "--bound-object-name=node-1")
        token = run("kubectl", "create", "token", "-n", NAMESPACE, "polydra-reporter", *bound)
        cluster = yaml.safe_load(api.kubeconfig.read_text())["clusters"][0]["cluster"]
        from_here = write_kubeconfig(node.root / "reporter", cluster, {"token": token.strip()})
        with pytest.raises(CommandError, match="only the report of the node"):
            run(
                "kubectl", "create", "--kubeconfig", from_here, "-f-", stdin=yaml.safe_dump(another)
            )

        run(
            "kubectl",
            "delete",
            "-n",
            NAMESPACE,
            "--cascade=foreground",
            "daemonset/polydra-reporter",
        )
        api.patch(f"{REPORTS}/node-1", {"spec": {"labels": None}})
        wait_for(lambda: not {PCI_LABEL, "polydra.dev/tt.count"} & labels().keys(), "no labels")
    finally:
        release.remove_configs()
        run("kubectl", "delete", "--ignore-not-found", "crd", "nodefeaturereports.polydra.dev")
