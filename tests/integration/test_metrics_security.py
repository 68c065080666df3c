"""TLS and token authentication on metrics.listen, with a real API server reviewing the tokens."""

import os
import select
import ssl
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api_server import Authority
from harness.controller import run_controller_command
from harness.http_clients import connect
from harness.proxy import Answer
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import RBAC


@pytest.fixture
def authority(root):
    authority = Authority(root / "tls")
    authority.issue("first")
    return authority


@pytest.fixture
def trust(authority):
    return ssl.create_default_context(cafile=authority.certificate)


@pytest.fixture
def secure(authority):
    """The settings, as a table."""
    return {
        "tls_certificate": str(authority.directory / "first.crt"),
        "tls_key": str(authority.directory / "first.key"),
        "authentication": "kubernetes",
    }


def as_flags(settings):
    return [f"--metrics-{key.replace('_', '-')}={value}" for key, value in settings.items()]


def token_for(api, url="", **spec):
    """Of a new service account, which may get that URL."""
    name = f"scraper-{uuid.uuid4().hex[:8]}"
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    api.create(accounts, {"metadata": {"name": name}})
    if url:
        rules = [{"nonResourceURLs": [url], "verbs": ["get"]}]
        api.create(f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
        binding = {
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
        }
        api.create(f"{RBAC}/clusterrolebindings", binding)
        access = {"path": url, "verb": "get"}
        api.wait_until_allowed(
            f"system:serviceaccount:default:{name}", nonResourceAttributes=access
        )
    return api.create(f"{accounts}/{name}/token", {"spec": spec})["status"]["token"]


def start_agent(node, settings, trust):
    node.config["metrics"] = settings
    node.install("fake", chips=2)
    node.start().tls = trust
    node.agent.wait_until_ready()
    return node.agent


def test_only_an_authorized_token_sees_tenants(node, proxy, secure, trust):
    scraper = token_for(node.api, "/metrics")
    agent = start_agent(node, secure, trust)
    claim = node.claim("chip-0")
    node.kubelet().prepare(claim)
    refusals = [
        ("", 401, "has no bearer token"),
        ("nonsense\xff", 401, "does not accept"),
        (token_for(node.api, "/metrics", audiences=["other"]), 401, "does not accept"),
        (token_for(node.api, "/logs"), 403, "may not get /metrics"),
    ]
    for path in ("/metrics", "/", "/?paused"):
        wait_for(lambda path=path: claim.name in agent.probe(path, scraper)[1])
        for token, status, cause in refusals:
            answer = agent.probe(path, token)
            assert (answer[0], cause in answer[1]) == (status, True), answer
    assert agent.probe("/healthz") == agent.probe("/readyz") == (200, "ok\n")
    assert scraper not in agent.log

    refusal = Answer(403, {"kind": "Status", "message": "a policy says no"})
    proxy.rule = lambda seen: refusal if seen.writes_slice else None
    node.tell_chip("chip-1", "unhealthy")
    hidden = "not ready: the cause is not shown without a token; run `polydra doctor` on the node\n"
    wait_until_equal(lambda: agent.probe("/readyz"), (503, hidden))

    agent.tls = None
    assert agent.probe("/metrics", scraper) == (400, "this port serves TLS; use https://\n")


@pytest.mark.concurrency
def test_reviews_are_few_and_delay_no_probe(node, proxy, secure, trust):
    scraper, late = (token_for(node.api, "/metrics") for _ in range(2))
    agent = start_agent(node, secure, trust)

    def reviews():
        return sum(seen.path.endswith("/tokenreviews") for seen in proxy.seen)

    assert {agent.probe("/metrics", scraper)[0] for _ in range(5)} == {200}
    assert reviews() == 1

    released = threading.Event()

    def hold_then_forbid(seen):
        if seen.path.endswith("/tokenreviews"):
            released.wait()
            return Answer(403, {"kind": "Status", "message": "forbidden"})
        return None

    proxy.rule = hold_then_forbid
    with ThreadPoolExecutor(1) as pool:
        try:
            held = pool.submit(agent.probe, "/metrics", late)
            wait_until_equal(reviews, 2)
            assert agent.probe("/healthz")[0] == agent.probe("/readyz")[0] == 200
            assert agent.probe("/metrics", scraper)[0] == 200
            assert not held.done()
        finally:
            released.set()
    status, text = held.result()
    assert (status, "no permission to review tokens" in text) == (503, True)

    proxy.rule = lambda _: None
    assert {agent.probe("/metrics", f"wrong-{i}")[0] for i in range(100)} == {401, 429}
    assert reviews() < 20
    assert agent.probe("/metrics", scraper)[0] == 200


def test_a_rotated_certificate_is_served_once_its_key_has_come(node, authority, secure, trust):
    agent = start_agent(node, {**secure, "authentication": "none"}, trust)

    def served():
        with connect(agent.port, trust) as connection:
            return connection.getpeercert()["subject"][0][0][1]

    second = authority.issue("second")
    second.with_suffix(".crt").rename(secure["tls_certificate"])
    wait_for(lambda: served() == "first" and "previous certificate stays in use" in agent.log)
    second.with_suffix(".key").rename(secure["tls_key"])
    wait_until_equal(served, "second")
    assert agent.probe("/metrics")[0] == 200


def test_a_certificate_whose_disk_stalls_delays_no_probe(node, secure, trust):
    agent = start_agent(node, {**secure, "authentication": "none"}, trust)
    stalled = node.root / "stalled"
    os.mkfifo(stalled)
    # A read of a pipe waits for as long as a writer has it open.
    with stalled.open("r+b", buffering=0) as writer:
        stalled.rename(secure["tls_certificate"])
        writer.write(b"-")

        def is_being_read():
            assert agent.probe("/healthz")[0] == 200
            return not select.select([writer], [], [], 0)[0]

        wait_for(is_being_read)
        assert agent.probe("/healthz")[0] == 200
        os.unlink(secure["tls_certificate"])


def test_unusable_settings_are_refused_with_their_cause(node, authority, secure):
    both = authority.issue("other")
    saved_on_windows = both.with_name("windows.pem")
    saved_on_windows.write_bytes(b"\xef\xbb\xbf" + both.read_bytes().replace(b"\n", b"\r\n"))
    truncated = both.with_name("truncated.pem")
    truncated.write_bytes(both.read_bytes()[:300])
    node.config["metrics"] = dict.fromkeys(("tls_certificate", "tls_key"), str(saved_on_windows))
    assert node.command("config", "check").returncode == 0

    for change, cause in [
        ({"tls_key": ""}, "metrics.tls_certificate is set but metrics.tls_key is not"),
        ({"tls_key": "", "tls_certificate": ""}, "needs TLS"),
        ({"tls_key": str(node.root / "missing")}, f"{node.root}/missing"),
        ({"tls_key": str(both)}, "is not the key of the first certificate"),
        ({"tls_key": secure["tls_certificate"]}, "holds no private key"),
        ({"tls_certificate": secure["tls_key"]}, "holds no certificate"),
        ({"tls_certificate": str(truncated)}, "holds a damaged certificate"),
        ({"authentication": "token"}, "kubernetes"),
    ]:
        node.config["metrics"] = settings = {**secure, **change}
        kubeconfig = f"--kubeconfig={node.api.kubeconfig}"
        for result in (
            node.command("config", "check"),
            run_controller_command("run", kubeconfig, *as_flags(settings)),
        ):
            assert result.returncode != 0
            assert cause in result.stderr

    node.config.update(mode="standalone", metrics=secure)
    assert "standalone mode has none" in node.command("config", "check").stderr


def test_the_controller_asks_for_the_same_token(controllers, secure, trust):
    scraper = token_for(controllers.api, "/metrics")
    controller = controllers.start(*as_flags(secure))
    controller.tls = trust
    assert controller.probe("/healthz")[0] == controller.probe("/readyz")[0] == 200
    assert controller.probe("/metrics")[0] == 401
    assert controller.probe("/metrics", token_for(controllers.api))[0] == 403
    assert "polydra_controller_leader 1" in controller.probe("/metrics", scraper)[1]
