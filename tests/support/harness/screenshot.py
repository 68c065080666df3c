"""Saves a picture of the status page of a simulated NVIDIA node. tests/screenshot runs this."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .api_server import ApiServer, documented_flags
from .node import Node
from .nvidia_host import AT_REST, NVIDIA, NvidiaHost
from .tenant import hold
from .waiting import wait_for

WIDTH = 1200
# For each GPU: utilization in percent, GiB in use, watts and degrees Celsius.
LOADS = [
    (97, 71, 652, 71),
    (96, 71, 644, 69),
    (98, 71, 661, 73),
    (95, 71, 638, 68),
    (64, 58, 431, 59),
    (0, 58, 118, 44),
    (0, 0, 203, 47),
    (0, 0, 72, 33),
]
CLAIMS = [
    ("gpu-0", "gpu-1", "gpu-2", "gpu-3"),
    ("gpu-4",),
    ("gpu-5",),
    ("gpu-6-mig-3g40gb-9-4",),
    ("gpu-6-mig-1g10gb-19-0",),
]


def stage(node: Node) -> None:
    """Gives five pods their devices, and then breaks one pod's GPU."""
    host = NvidiaHost(node.host_root, "h100", len(LOADS))
    for gpu, (percent, gib, watts, celsius) in enumerate(LOADS):
        load = {"gpu_percent": percent, "used_bytes": gib << 30, "milliwatts": watts * 1000}
        host.update(gpu, readings={**AT_REST["readings"], **load, "celsius": celsius})
    node.config["metrics"] = {"interval_seconds": 1}
    node.install("nvidia", mig_on_demand=True)
    agent = node.start()
    pods = [hold(node, NVIDIA, *devices) for devices in CLAIMS]
    agent.wait_until_ready()
    host.raise_xid(5, 48)
    shown = [*pods, "Xid 48"]
    wait_for(lambda: all(text in agent.probe("/")[1] for text in shown), f"the page to say {shown}")
    xids = "polydra_device_xid_errors_total"
    wait_for(lambda: agent.metric(xids, device="gpu-5"), "readings from after the fault")


def photograph(url: str, profile: Path) -> bytes:
    options: Any = webdriver.ChromeOptions()  # Its methods have no types.
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--hide-scrollbars",
        "--no-proxy-server",
        # The browser must reach nothing but the agent.
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={profile}",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:

        def resize(height: int) -> None:
            screen = {"width": WIDTH, "height": height, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

        resize(1)
        browser.get(url)
        resize(browser.execute_script("return document.documentElement.scrollHeight"))
        return bytes(browser.get_screenshot_as_png())


def main() -> None:
    with ExitStack() as stack:
        # /tmp is short enough for socket paths.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="polydra-", dir="/tmp")))
        (root / "api").mkdir()
        server = ApiServer(root / "api", *documented_flags())
        stack.callback(server.stop)
        server.wait_until_ready()
        node = Node(root, server.api, "node-1")
        server.api.create("/api/v1/nodes", {"metadata": {"name": node.name}})
        stack.callback(node.close)
        stage(node)
        picture = photograph(f"http://127.0.0.1:{node.agent.port}/", root / "browser")
    Path(sys.argv[1]).write_bytes(picture)
    print(f"Wrote {sys.argv[1]}")


if __name__ == "__main__":
    main()
