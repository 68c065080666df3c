"""The status page of a real agent, in a real browser."""

import re

import pytest
from harness.furiosa_host import FuriosaHost
from harness.kubelet import Refused
from harness.tenant import hold
from harness.tt_host import TtHost
from harness.waiting import wait_for
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

# The lowest contrast between any text and the colour behind it, as WCAG measures it.
LOWEST_CONTRAST = """
const light = colour => {
  const [r, g, b] = colour.match(/[\\d.]+/g).map(v => v / 255)
    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const behind = one => {
  const colour = getComputedStyle(one).backgroundColor;
  return colour == 'rgba(0, 0, 0, 0)' ? behind(one.parentElement) : colour;
};
return Math.min(...[...document.querySelectorAll('body *')]
  .filter(one => [...one.childNodes].some(child => child.nodeType == Node.TEXT_NODE))
  .map(one => light(getComputedStyle(one).color) / light(behind(one)))
  .map(ratio => Math.max(ratio, 1 / ratio)));
"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, node, words="", path="/?paused", width=1280):
        wait_for(lambda: words in node.agent.probe("/")[1], f"the page to say {words}")
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.browser.get(f"http://127.0.0.1:{node.agent.port}{path}")

    def use_scheme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def texts(self, selector):
        found = self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.innerText)")
        return [" ".join(text.split()) for text in found]

    def card(self, name):
        (text,) = [text for text in self.texts(".card") if text.startswith(name + " ")]
        return text

    def fits(self):
        return self.value("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture
def page(root):
    options = webdriver.ChromeOptions()
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        # The browser must reach nothing but the agent.
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={root}/browser",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
        yield Page(browser)
        # The browser logs every failed fetch, and whatever the content security policy blocks.
        assert browser.get_log("browser") == []


def test_problems_come_first_and_chips_are_grouped_by_topology(node, page):
    FuriosaHost(node.host_root)
    tt = TtHost(node.host_root, "p300a")
    node.config["metrics"] = {"interval_seconds": 1}
    node.install("furiosa")
    node.install("tt", health_interval_ms=100)
    node.install("markup")
    node.start()
    half = hold(node, "npu.furiosa.ai", "npu1-cores-0-3")
    board = hold(node, "tenstorrent.com", "tt-board-0")
    node.wait_for_devices(2, "markup.example.com")
    refused = node.claim("chip-0", driver="markup.example.com")
    with pytest.raises(Refused):
        node.kubelet("markup.example.com").prepare(refused)
    node.agent.wait_until_ready()
    tt.hang(1)
    for words in ("reads all ones", "37.4 W", "--part"):
        page.open(node, words)

    assert page.value("document.querySelector('main').firstElementChild.id") == "attention"
    failing, broken, *_ = page.texts("#attention li")
    assert failing.startswith(f"failing Claim default/{refused.name}")
    assert re.match(f"unhealthy tt-1 of tt: the chip reads all ones.* default/{board}", broken)
    assert page.texts("#totals div") == ["Chips 8", "Healthy 6", "In use 3", "Claims 3"]
    assert page.texts("h3")[:3] == [
        "NUMA 0",  # Its socket has only one card.
        "NUMA 1 \u203a socket-1 \u203a bridge-1",
        "NUMA 1 \u203a socket-1",
    ]
    assert f"npu1-cores-0-3 default/{half}" in page.card("npu1")
    assert "Temperature 41.3 °C Power 37.4 W Utilization 0 % Memory 0 B of 47.5 GiB" in page.card(
        "npu2"
    )
    assert f"with all of tt-board-0 default/{board}" in page.card("tt-0")

    text = page.value("document.body.textContent")
    for field in (
        "version",
        "id",
        "model",
        "driver",
        "firmware",
        "group",
        "reason",
        "part",
        "refusal",
    ):
        assert f"\"'><img src=x>&amp;<!--{field}" in text
    assert page.texts("img, script") == []

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.use_scheme(scheme)
        backgrounds.add(page.value("getComputedStyle(document.body).backgroundColor"))
        assert page.browser.execute_script(LOWEST_CONTRAST) >= 4.5
    assert len(backgrounds) == 2
    page.open(node, width=320)
    assert page.fits()


def test_an_empty_page_fills_by_itself_with_a_thousand_chips(node, page):
    node.install("fake", chips=1000)
    library = (node.backend_dir / "fake.so").rename(node.root / "fake.so")
    node.start()
    page.open(node, path="/")
    assert "no devices" in page.texts("main")[0]

    library.rename(node.backend_dir / "fake.so")
    wait_for(lambda: page.value("document.querySelectorAll('.card').length") == 1000, timeout=60)
    assert page.texts(".group:nth-child(6) h4") == ["chip-10", "chip-11"]
    assert page.fits()

    page.browser.find_element(By.LINK_TEXT, "Pause").click()
    wait_for(lambda: "Resume" in page.texts("a"))
    assert page.texts("meta[http-equiv]") == []
