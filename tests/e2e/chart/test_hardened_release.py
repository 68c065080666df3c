"""A release with hardened.enabled. The cluster's network enforces no NetworkPolicy."""

import http.client
import json
import re
import socket
import ssl
from datetime import date, timedelta
from pathlib import Path

import pytest
from harness.accelerator_config import CRDS, Config, wait_until_served
from harness.chart import CommandError, objects_in, run
from harness.cluster import request
from harness.furiosa_host import FuriosaHost
from harness.node import FAKE
from harness.pod_monitor import discovered, prometheus, scrape_job, secret_value
from harness.release import FAKE_CONTROL, IN_NAMESPACE, NAMESPACE, is_ready
from harness.tpu_host import UNSAFE_INTERRUPTS, TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

TPU = "tpu.google.com"
DRIVERS = (TPU, "tenstorrent.com", "npu.furiosa.ai", FAKE)
TPU_LOGS = Path("/tmp/tpu_logs")
MONITORS = f"/apis/monitoring.coreos.com/v1/namespaces/{NAMESPACE}/podmonitors"
CERTIFICATE = "polydra-metrics-tls"
SERVER_NAME = f"polydra-metrics.{NAMESPACE}.svc"
BACKENDS = {"fake": {"chips": 2}}


def get(pod, port, path, authority=None, token=None):
    """The status and the body. With an authority, over TLS that must verify."""
    connection = http.client.HTTPConnection(pod["status"]["podIP"], port, timeout=30)
    connection.sock = socket.create_connection((connection.host, port), timeout=30)
    try:
        if authority:
            tls = ssl.create_default_context(cadata=authority)
            connection.sock = tls.wrap_socket(connection.sock, server_hostname=SERVER_NAME)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def as_the_agent(release, *arguments):
    """kubectl, with the RBAC permissions of the running agent's account."""
    account = release.agent["spec"]["serviceAccountName"]
    return run("kubectl", f"--as=system:serviceaccount:{NAMESPACE}:{account}", *arguments)


def ready_controller(api):
    pods = api.get(f"{IN_NAMESPACE}/pods?labelSelector=app.kubernetes.io/component=controller")
    return next(filter(is_ready, pods["items"]), None)


def check_the_ports(release, root, holder):
    api = release.api
    controller = wait_for(lambda: ready_controller(api), "the controller", timeout=90)
    authority = secret_value(api, CERTIFICATE, "ca.crt")
    scraper = secret_value(api, "polydra-scraper", "token")
    tenant = run("kubectl", "create", "token", "default").strip()
    for pod, port in ((release.agent, 9477), (controller, 9478)):
        statuses = [get(pod, port, "/metrics", authority, t)[0] for t in (None, tenant, scraper)]
        assert statuses == [401, 403, 200]
        assert get(pod, port, "/healthz", authority)[0] == 200
    assert get(release.agent, 9477, "/", authority)[0] == 401
    assert holder.name in get(release.agent, 9477, "/", authority, scraper)[1]

    agents, controllers = (
        api.get(f"{MONITORS}/{name}") for name in ("polydra", "polydra-controller")
    )
    jobs = (
        scrape_job(api, agents, [discovered(release.agent["status"]["podIP"])]),
        scrape_job(api, controllers, [discovered(controller["status"]["podIP"], port=9478)]),
    )
    with prometheus(root, *jobs) as ask:
        held = f"polydra_device_allocation_info%7Bpod%3D%22{holder.name}%22%7D"
        for query in (held, "polydra_controller_build_info"):
            wait_for(lambda q=query: ask(f"query?query={q}").get("result"), query, timeout=60)


def check_the_permissions(release, pod):
    for refused in (("get", "pod", pod.name), ("get", "resourceclaims"), ("get", "secrets")):
        with pytest.raises(CommandError, match="Forbidden"):
            as_the_agent(release, *refused)


def check_renewal(release, values):
    def rendered():
        text = release.apply("--dry-run=server", "--output=json", **values)
        objects = objects_in(json.loads(text)["manifest"])
        return next(one["data"] for one in objects if one["metadata"]["name"] == CERTIFICATE)

    path = f"{IN_NAMESPACE}/secrets/{CERTIFICATE}"
    stored = release.api.get(path)["data"]
    next_year = str(date.today() + timedelta(days=365))
    release.api.patch(path, {"metadata": {"annotations": {"polydra.dev/expires": next_year}}})
    assert all(value != stored[key] for key, value in rendered().items())


@pytest.fixture
def pod_monitors(api):
    """The Operator's kind, so that Helm can store the chart's."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "PodMonitor", "plural": "podmonitors"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    name = "podmonitors.monitoring.coreos.com"
    api.create(CRDS, {"metadata": {"name": name}, "spec": spec})
    api.wait_until_served("/apis/monitoring.coreos.com/v1/podmonitors")
    yield
    api.delete(f"{CRDS}/{name}")


@pytest.fixture
def tpu(pod_monitors, node, release):
    """On a host that has the other vendors' chips too."""
    tpu = TpuHost(node.host_root, "v6e", 4)
    tt, furiosa = TtHost(node.host_root), FuriosaHost(node.host_root, count=1)
    node.mirror_nodes()
    with tt.beating(), furiosa.beating():
        yield tpu
    release.remove_configs()


def test_a_release_is_hardened_and_unhardened_under_running_pods(tpu, node, release, root):
    api = node.api
    plain = {"hostPaths": {"root": str(node.host_root)}, "backends": BACKENDS}
    release.install(**plain)
    first = node.run_pod(request("a", TPU))
    assert first.name in as_the_agent(release, "get", "pod", first.name)
    tpu.write(UNSAFE_INTERRUPTS, "N")

    hardened = {
        **plain,
        "hardened": {"enabled": True},
        "controller": {"enabled": True, "replicas": 1},
        "metrics": {"podMonitor": {"enabled": True, "interval": "1s"}},
    }
    release.install(**hardened)
    authority = secret_value(api, CERTIFICATE, "ca.crt")
    claim = node.request_claim(*(request(f"r{n}", driver) for n, driver in enumerate(DRIVERS)))
    second = node.create_pod(claim, securityContext={"runAsUser": 1234}).wait_until_running()
    nodes = "/dev/tenstorrent/* /dev/vfio/? /dev/rngd/npu0pe0-3 /dev/fake/*"
    assert second.run(f"ls {nodes} | wc -l") == "4"
    second.run("cd /tmp/tpu_logs; mkdir -m 1700 own; : >own/file")
    assert tpu.read(UNSAFE_INTERRUPTS) == "N"
    assert release.agent["status"]["podIP"] != release.agent["status"]["hostIP"]
    check_the_ports(release, root, second)
    check_the_permissions(release, first)

    # The agent tries to read the pod for this Event, as it has for each TPU holder's address.
    (FAKE_CONTROL / f"chip-{second.env()['FAKE_VISIBLE_CHIPS']}").write_text("unhealthy\n")
    wait_for(lambda: "unhealthy" in second.events().lower(), "the pod's Event")
    complaints = re.findall(r".*(?:forbidden|\berror\b).*", release.kubectl("logs"))
    assert len(complaints) == 1 and "cannot get pods" in complaints[0], complaints

    chart_agent = release.agent["metadata"]["name"]
    release.apply(**hardened, kubeletPlugin={"enabled": False})
    assert secret_value(api, CERTIFICATE, "ca.crt") == authority
    wait_until_served(api)
    Config(api, "all", backends=BACKENDS)

    def agents():
        return [(a["metadata"]["name"] == chart_agent, is_ready(a)) for a in release.agents()]

    wait_until_equal(agents, [(False, True)], timeout=90)
    assert get(release.agent, 9477, "/metrics", authority)[0] == 401
    scraper = secret_value(api, "polydra-scraper", "token")
    assert second.name in get(release.agent, 9477, "/metrics", authority, scraper)[1]
    second.delete()
    wait_until_equal(lambda: len([*TPU_LOGS.iterdir()]), 1)
    check_renewal(release, {**hardened, "kubeletPlugin": {"enabled": False}})

    release.remove_configs()
    release.install(**plain)
    assert first.name in get(release.agent, 9477, "/metrics")[1]
    assert not api.find(f"{IN_NAMESPACE}/secrets/polydra-scraper")
    assert first.container["restartCount"] == 0
    first.delete()
    wait_until_equal(lambda: [*node.leftovers(), *TPU_LOGS.iterdir()], [])
