"""The shipped rules and dashboard, in a real Prometheus that scrapes the real programs."""

import contextlib
import json
import math
import re
import subprocess
from functools import partial

import pytest
from harness.amd_host import AmdHost
from harness.api import CLAIMS
from harness.api_server import free_port
from harness.build import SOURCE
from harness.fabric_agent import Asic, FabricAgent, Topology
from harness.fleet import Fleet
from harness.furiosa_host import FuriosaHost
from harness.gke import Gke
from harness.node import FAKE
from harness.node_pools import start_node_pools
from harness.nvidia_host import NVIDIA, NvidiaHost, instance
from harness.prometheus import MONITORING, RULE_FILES, Prometheus
from harness.tenant import hold
from harness.tpu_host import TpuHost
from harness.tpu_node import TPU
from harness.tpu_workload import TpuWorkload, busy
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import Webhook

AMD, FURIOSA, TT = "gpu.amd.com", "npu.furiosa.ai", "tenstorrent.com"
GPU_RULES = ("nvidia", "dcgm", "DCGM", "amd")
CONTROLLER = "polydra_controller_"
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())


def promtool(*arguments, text=None):
    done = subprocess.run(
        ["promtool", *arguments], input=text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def filled_in(query, node):
    values = {"node": node.name, "backend": ".*", "__rate_interval": "5m", "__range": "3h"}
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)


def dashboard_queries(node, *, of_controller):
    queries = [one["expr"] for panel in DASHBOARD["panels"] for one in panel.get("targets", [])]
    for variable in DASHBOARD["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        queries.append(f'{metric}{{{label}!=""}}')
    return [filled_in(one, node) for one in queries if (CONTROLLER in one) == of_controller]


def panel(prometheus, node, title, *labels):
    """What each of its queries shows: values by these labels, joined with spaces."""
    (found,) = (one for one in DASHBOARD["panels"] if one["title"] == title)
    return [
        {
            " ".join(series.get(label, "") for label in labels): round(number, 3)
            for series, number in prometheus.query(filled_in(target["expr"], node))
        }
        for target in found["targets"]
    ]


def without_data(prometheus, queries):
    return [one for one in queries if all(math.isnan(value) for _, value in prometheus.query(one))]


def metrics_in(text):
    return set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))


def recorded_names(prometheus, *, of_gpus):
    names = [rule["name"] for rule in prometheus.rules() if rule["type"] == "recording"]
    return [name for name in names if name.startswith(GPU_RULES) == of_gpus]


def undocumented(names):
    manual = (SOURCE / "docs/metrics.md").read_text()
    return [name for name in names if f"`{name}`" not in manual]


def metrics_of_alerts(prometheus, *, of_controller):
    alerts = [rule["query"] for rule in prometheus.rules() if rule["type"] == "alerting"]
    names = {name for query in alerts for name in re.findall(r"(?<!:)\bpolydra_\w+", query)}
    return {one.removesuffix("_bucket") for one in names if (CONTROLLER in one) == of_controller}


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


def test_the_rules_pass_their_own_tests():
    promtool("test", "rules", *sorted((MONITORING / "tests").iterdir()))
    tests = "".join(file.read_text() for file in (MONITORING / "tests").iterdir())
    rules = "".join(file.read_text() for file in RULE_FILES)
    assert [name for name in re.findall(r"alert: (\w+)", rules) if name not in tests] == []


def test_a_node_with_three_vendors_in_a_real_prometheus(node, cleanup):
    TpuHost(node.host_root, "v6e", 4)
    tt, furiosa = TtHost(node.host_root, "p300a"), FuriosaHost(node.host_root, "one-socket")
    furiosa.occupy(0, range(8))
    furiosa.occupy(1, range(4))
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
    node.install("fake", chips=4, exclude=["chip-3"])
    prometheus = Prometheus(node.root, node.start().port, node.name)
    cleanup.callback(prometheus.stop)
    tpu_pod = hold(node, TPU, "2", "3", address="127.0.0.2")
    tt_pod = hold(node, TT, "tt-1")
    furiosa_pod = hold(node, FURIOSA, "npu0")
    working, resting = (hold(node, FURIOSA, f"npu1-cores-{cores}") for cores in ("0-3", "4-5"))
    assert node.command("devices", "cordon", "chip-2", "--reason", "RMA 4711").returncode == 0
    prometheus.wait_until_scraped()

    def value(query):
        return [round(series[1], 3) for series in prometheus.query(query)]

    # Every recording rule gives series, in the vendor's units and with the tenant's labels.
    recorded = recorded_names(prometheus, of_gpus=False)
    wait_until_equal(lambda: without_data(prometheus, recorded), [], timeout=60)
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

    # Of 12 chips one is excluded and one cordoned. A quarter of a card idles beside a busy half.
    for (title, *labels), expected in {
        ("Chips",): [{"": 11}],
        ("Chips held",): [{"": 4.75}],
        ("Chips free",): [{"": 5.25}],
        ("Chips cordoned",): [{"": 1}],
        ("Chips held by namespace", "namespace"): [{"default": 4.75}],
        ("Held chips by activity",): [{"": 3.5}, {"": 0.25}, {"": 1}],
        ("Excluded chips", "device"): [{"chip-3": 1}],
        ("Utilization by pod", "pod"): [
            {tpu_pod: 0.505, furiosa_pod: 0.75, working: 0.75, resting: 0}
        ],
    }.items():
        wait_until_equal(partial(panel, prometheus, node, title, *labels), expected)
    assert [*panel(prometheus, node, "Held but idle", "pod", "device")[0]] == [f"{resting} npu1"]
    assert [*panel(prometheus, node, "Cordons", "device", "reason")[0]] == ["chip-2 RMA 4711"]

    tt.hang(1)
    ((alert, _),) = wait_for(lambda: prometheus.query('ALERTS{alertstate="firing"}'))
    assert alert["alertname"] == "PolydraPodOnUnhealthyDevice"
    assert (alert["device"], alert["namespace"], alert["pod"]) == ("tt-1", "default", tt_pod)
    wait_for(lambda: prometheus.query('ALERTS{alertname="PolydraDeviceUnhealthy",device="tt-1"}'))

    # Rates need something to have happened between two scrapes.
    claim = node.claim("chip-0")
    node.kubelet().prepare(claim)
    node.kubelet().unprepare(claim)
    queries = dashboard_queries(node, of_controller=False)
    wait_until_equal(lambda: without_data(prometheus, queries), [])
    assert {rule["health"] for rule in prometheus.rules()} == {"ok"}

    # Only a stranded device has that metric.
    node.tell_chip("chip-1", "fail-prepare")
    stuck = node.claim("chip-1")
    reserved = [{"resource": "pods", "name": "stuck", "uid": stuck.uid}]
    node.api.patch(f"{CLAIMS}/{stuck.name}/status", {"status": {"reservedFor": reserved}})
    assert not node.kubelet().can_prepare(stuck)

    text = node.agent.probe("/metrics")[1]
    promtool("check", "metrics", text=text)
    exposed = metrics_in(text)
    assert metrics_of_alerts(prometheus, of_controller=False) <= exposed

    names = [*exposed, *(rule["name"] for rule in prometheus.rules() if ":" not in rule["name"])]
    assert undocumented(names) == []


def test_gpus_have_their_exporters_names_in_a_real_prometheus(node, cleanup):
    nvidia, amd = (
        NvidiaHost(node.host_root, "h100", 2),
        AmdHost(node.host_root, count=1, mode="DPX"),
    )
    nvidia.update(1, mig_mode=1, instances=[instance(19, 0, 7), instance(9, 4, 2)])
    node.config["metrics"] = {"interval_seconds": 1}
    node.install("nvidia")
    node.install("amd")
    prometheus = Prometheus(node.root, node.start().port, node.name)
    cleanup.callback(prometheus.stop)
    whole, mig = (f"gpu-{gpu['minor']}" for gpu in nvidia.gpus)
    gpu_pod, mig_pod = hold(node, NVIDIA, whole), hold(node, NVIDIA, f"{mig}-mig-3g40gb-9-4")
    amd_pod = hold(node, AMD, amd.name(0, 1))
    prometheus.wait_until_scraped()

    recorded = recorded_names(prometheus, of_gpus=True)
    only_before_mi300 = ["amd_gpu_edge_temperature", "amd_gpu_average_package_power"]
    wait_until_equal(lambda: without_data(prometheus, recorded), only_before_mi300, timeout=60)
    uuid = nvidia.gpus[1]["uuid"]
    for query, expected in {
        f'DCGM_FI_DEV_GPU_UTIL{{gpu="0",pod="{gpu_pod}",Hostname="{node.name}"}}': [37],
        'DCGM_FI_DEV_FB_USED{gpu="0"}': [1024],
        'DCGM_FI_DEV_SM_CLOCK{gpu="0"}': [1980],
        'DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{gpu="0"}': [9_000_000],
        f'DCGM_FI_DEV_POWER_USAGE{{gpu="1",UUID="{uuid}"}}': [72.5, 72.5],
        f'DCGM_FI_DEV_GPU_TEMP{{GPU_I_ID="2",GPU_I_PROFILE="3g.40gb",pod="{mig_pod}"}}': [41],
        'DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{GPU_I_ID="7",pod=""}': [0.2],
        'amd_gpu_package_power{gpu_partition_id="0",pod=""}': [141],
        "amd_gpu_gfx_activity": [35],
        f'amd_gpu_total_vram{{gpu_partition_id="1",pod="{amd_pod}"}}': [98296],
    }.items():
        wait_until_equal(
            lambda query=query: [round(one[1], 3) for one in prometheus.query(query)], expected
        )
    assert {rule["health"] for rule in prometheus.rules()} == {"ok"}
    text = node.agent.probe("/metrics")[1]
    promtool("check", "metrics", text=text)
    assert undocumented(metrics_in(text)) == []


def test_the_controllers_jobs_in_a_real_prometheus(node, controllers, cleanup):
    gke = cleanup.enter_context(Gke())
    fleet = Fleet(controllers)
    cleanup.callback(fleet.close)
    webhook = Webhook(controllers, tpu_limits=True)
    cleanup.callback(webhook.close)
    node.install("fake", chips=2)
    node.start()
    node.wait_for_devices(2)
    leader = start_node_pools(
        controllers, gke, "--repair-enabled=true", "--repair-unhealthy-seconds=0"
    )
    replicas = [leader, webhook.start()]
    prometheus = Prometheus(node.root, node.agent.port, node.name, [one.port for one in replicas])
    cleanup.callback(prometheus.stop)

    (failing,) = fleet.nodes(1)
    fleet.config()
    fleet.end_job(failing.next_job(), "BackoffLimitExceeded")
    node.tell_chip("chip-1", "unhealthy")
    prometheus.wait_until_scraped()

    queries = dashboard_queries(node, of_controller=True)
    wait_until_equal(lambda: without_data(prometheus, queries), [])
    repairs = panel(prometheus, node, "Repairs", "node", "driver", "device")
    assert repairs == [{f"{node.name} {FAKE} chip-1": 1}]

    def alerts():
        return {one["alertname"] for one, _ in prometheus.query('ALERTS{job="other"}')}

    wait_for(lambda: "PolydraRolloutFailed" in alerts(), "the rollout's alert")
    assert "PolydraControllerNoLeader" not in alerts()
    exposed = metrics_in("".join(one.probe("/metrics")[1] for one in replicas))
    assert metrics_of_alerts(prometheus, of_controller=True) <= exposed

    for one in replicas:
        one.kill()
    wait_for(lambda: {"PolydraControllerDown", "PolydraControllerNoLeader"} <= alerts())
    assert {rule["health"] for rule in prometheus.rules()} == {"ok"}
