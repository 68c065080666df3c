"""What an operator and a tenant see of a chip that breaks under a running pod."""

import json
import re
import subprocess

from harness.cluster import request
from harness.commands import table_rows
from harness.waiting import wait_for, wait_until_equal


def test_the_chip_the_reason_and_the_pod_are_found_everywhere(fake):
    fake.run_pod(request(where="a.index == 0"))
    pod = fake.run_pod(request(where="a.index == 2"))
    fake.tell_chip("chip-2", "unhealthy")
    reason = f"{fake.control_dir}/chip-2 says unhealthy"
    chip = {"backend": "fake", "device": "chip-2"}

    holder = {"namespace": "default", "pod": pod.name, "container": "main"}
    wait_for(lambda: fake.agent.metric("polydra_device_allocation_info", **chip, **holder))
    wait_until_equal(lambda: fake.agent.metric("polydra_device_healthy"), [1, 1, 0, 1])
    assert fake.agent.metric("polydra_device_health_info", **chip, reason=reason) == [1]

    (row,) = (line for line in table_rows(fake.command("devices").stdout) if pod.name in line)
    assert all(text in row for text in ("chip-2", "unhealthy", reason))
    (entry,) = (
        d for d in json.loads(fake.command("devices", "-o", "json").stdout) if pod.name in str(d)
    )
    assert (entry["name"], entry["health"]) == ("chip-2", "unhealthy")

    page = re.sub(r"<[^>]*>", "", fake.agent.probe("/")[1])
    shown = page[page.rindex("chip-1") : page.rindex("chip-3")]
    assert all(text in shown for text in ("chip-2", reason, pod.name))

    def described():
        command = ["kubectl", "describe", "pod", pod.name]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    wait_for(lambda: f"device chip-2 is unhealthy: {reason}" in described())
    fake.tell_chip("chip-2", None)
    wait_for(lambda: "DeviceHealthy" in pod.events())
    events = fake.api.get("/api/v1/namespaces/default/events?fieldSelector=source=polydra")["items"]
    assert {event["involvedObject"]["name"] for event in events} == {"node-1", pod.name}


def holders(node):
    devices = json.loads(node.command("devices", "-o", "json").stdout)
    return {(d["name"], one["pod"], one["container"]) for d in devices for one in d["holders"]}


def test_a_shared_claim_follows_its_pods_also_to_an_init_container(fake):
    claim = fake.request_claim(request(where="a.index == 0"))
    first = fake.create_pod(claim).wait_until_running()
    init = {"name": "init", "image": "localhost/busybox:test", "command": ["true"]}
    init["resources"] = {"claims": [{"name": claim}]}
    second = fake.create_pod(claim, containers=[{"resources": {}}], initContainers=[init])
    second.wait_until_running()
    fake.tell_chip("chip-0", "unhealthy")
    wait_for(lambda: all("DeviceUnhealthy" in pod.events() for pod in (first, second)))
    first.delete()
    wait_until_equal(lambda: holders(fake), {("chip-0", second.name, "")})
    fake.restart()
    wait_until_equal(lambda: holders(fake), {("chip-0", second.name, "")})


def test_each_container_is_shown_on_the_chip_of_its_own_request(fake):
    claim = fake.request_claim(
        request("left", where="a.index == 0"), request("right", where="a.index == 1")
    )
    containers = [
        {"name": name, "resources": {"claims": [{"name": claim, **use}]}}
        for name, use in {"a": {"request": "left"}, "b": {"request": "right"}, "both": {}}.items()
    ]
    pod = fake.create_pod(claim, containers=containers).wait_until_running()
    expected = [("chip-0", "a"), ("chip-1", "b"), ("chip-0", "both"), ("chip-1", "both")]
    wait_until_equal(lambda: holders(fake), {(chip, pod.name, one) for chip, one in expected})


def test_a_backend_is_given_the_address_of_each_holders_pod(node):
    node.config["metrics"] = {"interval_seconds": 1}
    node.install("awkward")
    node.serve("awkward.example.com")
    pod = node.run_pod(request(driver="awkward.example.com"))
    address = wait_for(lambda: pod.status.get("podIP"))
    wait_for(lambda: node.agent.metric("polydra_device_users", part=address))
