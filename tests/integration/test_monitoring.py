"""The shipped rules and dashboard, in a real Prometheus that scrapes a node with every vendor."""

import contextlib
import json
import math
import re
import subprocess

import pytest
from harness.api import CLAIMS
from harness.api_server import free_port
from harness.build import SOURCE
from harness.fabric_agent import Asic, FabricAgent, Topology
from harness.furiosa_host import FuriosaHost
from harness.prometheus import MONITORING, Prometheus
from harness.tenant import hold
from harness.tpu_host import TpuHost
from harness.tpu_node import TPU
from harness.tpu_workload import TpuWorkload, busy
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

FURIOSA, TT = "npu.furiosa.ai", "tenstorrent.com"


def promtool(*arguments, text=None):
    done = subprocess.run(
        ["promtool", *arguments], input=text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def dashboard_queries(node):
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    queries = [one["expr"] for panel in dashboard["panels"] for one in panel.get("targets", [])]
    for variable in dashboard["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        queries.append(f'{metric}{{{label}!=""}}')
    values = {"node": node.name, "backend": ".*", "__rate_interval": "5m"}
    return [re.sub(r"\$(\w+)", lambda match: values[match[1]], query) for query in queries]


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


def test_the_rules_pass_their_own_tests():
    promtool("test", "rules", *sorted((MONITORING / "tests").iterdir()))


def test_a_node_with_every_vendor_in_a_real_prometheus(node, cleanup):
    TpuHost(node.host_root, "v6e", 4)
    tt, furiosa = TtHost(node.host_root, "p300a"), FuriosaHost(node.host_root, "one-socket")
    furiosa.occupy(0, range(8))
    tt.count_allocations(1, 3 << 30)
    ids = [chip.asic_id for chip in tt.chips]
    asics = [Asic(ids[i], i, 1, i, tt.address(i), 32 << 30, "blackhole", 7) for i in range(2)]
    fabric = FabricAgent(Topology(asics, [(ids[0], ids[1])]))
    cleanup.callback(fabric.stop)
    cleanup.enter_context(tt.beating())
    cleanup.enter_context(furiosa.beating())
    port = free_port()
    cleanup.callback(TpuWorkload("127.0.0.2", port, busy([0, 1])).stop)
    node.config["metrics"] = {"interval_seconds": 1}
    node.install("tpu", metrics_port=port)
    node.install("tt", health_interval_ms=100, fabric_address=fabric.address)
    node.install("furiosa")
    node.install("fake", chips=2)
    prometheus = Prometheus(node.root, node.start().port, node.name)
    cleanup.callback(prometheus.stop)
    tpu_pod = hold(node, TPU, "2", "3", address="127.0.0.2")
    tt_pod = hold(node, TT, "tt-1")
    furiosa_pod = hold(node, FURIOSA, "npu0")
    prometheus.wait_until_scraped()

    def value(query):
        return [round(series[1], 3) for series in prometheus.query(query)]

    def without_data(queries):
        return [one for one in queries if all(math.isnan(number) for number in value(one))]

    # Every recording rule gives series, in the vendor's units and with the tenant's labels.
    recorded = [rule["name"] for rule in prometheus.rules() if rule["type"] == "recording"]
    wait_until_equal(lambda: without_data(recorded), [], timeout=60)
    for query, expected in {
        f'duty_cycle{{pod="{tpu_pod}",accelerator_id="{node.name}-3",make="cloud-tpu"}}': [51],
        f'tt_ai_clock_mhz{{hostname="{node.name}",chip="0",pod=""}}': [800],
        "tt_chip_count": [2],
        "tt_dram_used_megabytes": [3072],
        'tt_ethernet_link_up{chip="1"}': [1, 1],
        f'furiosa_npu_core_utilization{{pod="{furiosa_pod}",core="7"}}': [75],
        f'furiosa_npu_hw_power{{uuid="{furiosa.cards[1].uuid}",pod=""}}': [37.44],
        # One query covers every backend that reports a temperature.
        'count(count by (backend) (polydra_device_temperature_celsius{part=""}))': [3],
    }.items():
        wait_until_equal(lambda query=query: value(query), expected)
    assert not prometheus.query('ALERTS{alertstate="firing"}')

    tt.hang(1)
    ((alert, _),) = wait_for(lambda: prometheus.query('ALERTS{alertstate="firing"}'))
    assert alert["alertname"] == "PolydraPodOnUnhealthyDevice"
    assert (alert["device"], alert["namespace"], alert["pod"]) == ("tt-1", "default", tt_pod)
    wait_for(lambda: prometheus.query('ALERTS{alertname="PolydraDeviceUnhealthy",device="tt-1"}'))

    # Rates need something to have happened between two scrapes.
    claim = node.claim("chip-0")
    node.kubelet().prepare(claim)
    node.kubelet().unprepare(claim)
    wait_until_equal(lambda: without_data(dashboard_queries(node)), [])
    assert {rule["health"] for rule in prometheus.rules()} == {"ok"}

    # Only a stranded device has that metric.
    node.tell_chip("chip-1", "fail-prepare")
    stuck = node.claim("chip-1")
    reserved = [{"resource": "pods", "name": "stuck", "uid": stuck.uid}]
    node.api.patch(f"{CLAIMS}/{stuck.name}/status", {"status": {"reservedFor": reserved}})
    assert not node.kubelet().can_prepare(stuck)

    text = node.agent.probe("/metrics")[1]
    promtool("check", "metrics", text=text)
    exposed = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    alerts = [rule for rule in prometheus.rules() if rule["type"] == "alerting"]
    used = {name for rule in alerts for name in re.findall(r"polydra_\w+", rule["query"])}
    assert {name.removesuffix("_bucket") for name in used} <= exposed

    manual = (SOURCE / "docs/metrics.md").read_text()
    names = [*exposed, *(rule["name"] for rule in prometheus.rules() if ":" not in rule["name"])]
    assert [name for name in names if f"`{name}`" not in manual] == []
