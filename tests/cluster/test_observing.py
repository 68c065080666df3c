"""What an operator and a tenant see of a chip that breaks under a running pod."""

import json
import re
import subprocess

from harness.cluster import request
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

    (row,) = (line for line in fake.command("devices").stdout.splitlines() if pod.name in line)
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


def test_a_backend_is_given_the_address_of_each_holders_pod(node):
    node.config["metrics"] = {"interval_seconds": 1}
    node.install("awkward")
    node.serve("awkward.example.com")
    pod = node.run_pod(request(driver="awkward.example.com"))
    address = wait_for(lambda: pod.status.get("podIP"))
    wait_for(lambda: node.agent.metric("polydra_device_users", part=address))
