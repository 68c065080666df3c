"""Credentials, TLS, and a server that pages, expires and throttles."""

import json
import threading
import time

import pytest
from harness.api import SLICES
from harness.api_server import Authority, inline, write_kubeconfig
from harness.proxy import Answer, Tunnel
from harness.waiting import wait_for


@pytest.fixture
def connect(node, server, proxy):
    """Starts an agent with this user, and these keys of its cluster."""

    def start(user, environment=None, **cluster):
        usual = {"server": proxy.url, "certificate-authority": str(server.authority.certificate)}
        cluster = usual | {key.replace("_", "-"): value for key, value in cluster.items()}
        write_kubeconfig(node.root / "proxy.conf", cluster, user)
        node.install("fake", chips=4)
        return node.start(**environment or {})

    return start


def accept_only(proxy, token):
    proxy.rule = lambda seen: None if seen.token == token else Answer(401, "Unauthorized")


def test_a_token_is_taken_by_the_real_server(node, server, connect):
    connect({"token": server.token}, server=server.url)
    node.wait_for_devices(4)


def test_a_rotated_token_file_is_read_again(node, proxy, connect):
    (node.root / "token").write_text("first\n")
    accept_only(proxy, "first")
    connect({"tokenFile": "token"})
    node.wait_for_devices(4)
    (node.root / "token").write_text("second\r\n")
    accept_only(proxy, "second")
    assert node.kubelet().can_prepare(node.claim("chip-0"))
    assert "second" not in node.agent.log


@pytest.mark.parametrize("gap", ["missing", "empty"])
def test_the_last_credentials_serve_while_their_files_are_replaced(
    node, server, proxy, connect, gap
):
    token, authority = node.root / "token", node.root / "ca.crt"
    token.write_text("first")
    authority.write_text(server.authority.certificate.read_text())
    accept_only(proxy, "first")
    agent = connect({"tokenFile": "token"}, certificate_authority=str(authority))
    node.wait_for_devices(4)
    for file in (token, authority):
        if gap == "missing":
            file.unlink()
        else:
            file.write_text("")
    kubelet, claim = node.kubelet(), node.claim("chip-0")

    def works_with_both_files_gone():
        kubelet.prepare(claim)
        kubelet.unprepare(claim)
        return agent.log.count("keeping the last credentials") == 2

    wait_for(works_with_both_files_gone)
    token.write_text("second")
    accept_only(proxy, "second")
    assert kubelet.can_prepare(claim)


def test_a_rotated_certificate_is_used_without_a_restart(node, server, proxy, connect):
    link = node.root / "current.pem"
    link.symlink_to(server.authority.issue("first"))
    connect({"client-certificate": "current.pem", "client-key": "current.pem"})
    node.wait_for_devices(4)
    assert proxy.seen[-1].certificate == "first"
    link.with_suffix(".new").symlink_to(server.authority.issue("second"))
    link.with_suffix(".new").rename(link)
    kubelet, claim = node.kubelet(), node.claim("chip-0")

    def uses_second():
        kubelet.prepare(claim)
        kubelet.unprepare(claim)
        return proxy.seen[-1].certificate == "second"

    wait_for(uses_second)


def write_plugin(node, status):
    (node.root / "answer").write_text(json.dumps({"kind": "ExecCredential", "status": status}))
    plugin = node.root / "plugin"
    if not plugin.exists():
        plugin.write_text(
            f'#!/bin/sh\necho "$1 $EXTRA $KUBERNETES_EXEC_INFO" >>{node.root}/runs\n'
            f"cat {node.root}/answer\n"
        )
        plugin.chmod(0o755)
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "./plugin",
            "args": ["argument"],
            "env": [{"name": "EXTRA", "value": "variable"}],
            "provideClusterInfo": True,
        }
    }


def test_an_exec_plugins_token_is_kept_until_it_is_refused(node, proxy, connect):
    accept_only(proxy, "first")
    config = {"audience": "007", "retries": 3}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": config}]
    connect(write_plugin(node, {"token": "first"}), extensions=extensions)
    node.wait_for_devices(4)
    (run,) = (node.root / "runs").read_text().splitlines()
    assert run.startswith("argument variable ")
    cluster = json.loads(run.split(" ", 2)[2])["spec"]["cluster"]
    assert (cluster["server"], cluster["config"]) == (proxy.url, config)
    write_plugin(node, {"token": "second"})
    accept_only(proxy, "second")
    assert node.kubelet().can_prepare(node.claim("chip-0"))


def test_an_exec_plugins_certificate_is_renewed_when_it_expires(node, server, proxy, connect):
    def status(name):
        pem = server.authority.issue(name).read_text()
        expiry = "2020-01-01T00:00:00Z"
        return {"clientCertificateData": pem, "clientKeyData": pem, "expirationTimestamp": expiry}

    connect(write_plugin(node, status("first")))
    node.wait_for_devices(4)
    write_plugin(node, status("second"))
    kubelet, unallocated = node.kubelet(), node.claim()
    wait_for(lambda: kubelet.can_prepare(unallocated) or proxy.seen[-1].certificate == "second")


def test_a_missing_exec_plugin_is_named_with_its_hint(connect):
    agent = connect({"exec": {"command": "no-such-plugin", "installHint": "install it first"}})
    agent.wait_for_log("cannot run no-such-plugin: No such file.*install it first")


@pytest.mark.parametrize("flaw", ["another authority", "another name"])
def test_a_server_that_cannot_prove_who_it_is_gets_no_request(node, proxy, connect, flaw):
    if flaw == "another name":
        cluster = {"tls_server_name": "other.test"}
    else:
        cluster = {"certificate_authority_data": inline(Authority(node.root / "ca").certificate)}
    connect({"token": "secret"}, **cluster).wait_for_log("cannot reach the API server.*certificate")
    assert proxy.seen == []


def test_tls_server_name_is_what_the_certificate_must_say(node, connect):
    connect({}, tls_server_name="api.test")
    node.wait_for_devices(4)


@pytest.mark.parametrize(
    ("variable", "no_proxy", "proxied"),
    [
        ("https_proxy", "api.test", True),
        ("HTTPS_PROXY", "*.localhost:{port}", False),
        ("ALL_PROXY", "", False),
    ],
    ids=["tls-server-name is not the host", "wildcard and port", "ALL_PROXY"],
)
def test_proxy_variables_mean_what_they_do_to_kubectl(
    node, proxy, connect, variable, no_proxy, proxied
):
    port = proxy.server_address[1]
    # Only "localhost" itself is never proxied, and libcurl takes its subdomains for loopback
    # without asking any resolver.
    host = f"api.localhost:{port}"
    tunnel = Tunnel(port)
    try:
        environment = {variable: tunnel.url, "NO_PROXY": no_proxy.format(port=port)}
        connect({}, environment, server=f"https://{host}", tls_server_name="api.test")
        node.wait_for_devices(4)
    finally:
        tunnel.stop()
    assert tunnel.targets == ({host} if proxied else set())
    assert {seen.host for seen in proxy.seen} == {host}


def test_claims_are_read_over_a_kept_connection(node, proxy):
    # Or a slow run would also count the requests that write a claim's status a second later.
    node.config["kubernetes"]["claim_status"] = False
    node.install("fake", chips=4)
    node.start()
    node.wait_for_devices(4)
    kubelet = node.kubelet()
    for _ in range(20):
        claim = node.claim("chip-0")
        kubelet.prepare(claim)
        kubelet.unprepare(claim)
    reads = [seen for seen in proxy.seen if "resourceclaims" in seen.path]
    assert len(reads) == 20
    assert len({seen.connection for seen in reads}) <= 2


def test_a_claim_is_understood_in_json_too(node, proxy, kubelet):
    proxy.passes_accept = False
    assert node.container(kubelet.prepare(node.claim("chip-1"))).env["FAKE_VISIBLE_CHIPS"] == "1"


def test_a_connection_that_was_cut_fails_no_claim(node, proxy, kubelet):
    proxy.cut_connections()
    assert kubelet.can_prepare(node.claim("chip-0"))


@pytest.mark.concurrency
def test_a_failover_costs_one_timeout_which_also_renews_the_watch(node, proxy):
    node.config["kubernetes"]["claim_status"] = False
    node.install("fake", chips=4)
    node.start("--timeouts-prepare-seconds=4")
    node.wait_for_devices(4)
    kubelet, together = node.kubelet(), threading.Barrier(3, timeout=30)

    def hold_until_all_are_open(seen):
        if "resourceclaims" in seen.path:
            together.wait()

    proxy.rule = hold_until_all_are_open
    kubelet.prepare_batch(*(node.claim(f"chip-{number}") for number in range(3)))
    proxy.rule = lambda _: None
    wait_for(lambda: any(seen.is_watch for seen in proxy.seen))
    proxy.fail_over()
    node.api.delete(f"{SLICES}/{node.slices()[0]['metadata']['name']}")
    claim = node.claim("chip-3")
    assert not kubelet.can_prepare(claim)
    node.wait_for_devices(4)
    assert kubelet.can_prepare(claim)


def test_throttling_is_waited_out_as_told(node, proxy, kubelet):
    answers = [Answer(429, "", {"Retry-After": "1"}), Answer(503, "", {"Retry-After": "1"})]
    proxy.rule = lambda seen: answers.pop() if answers and "claims" in seen.path else None
    claim, started = node.claim("chip-0"), time.monotonic()
    kubelet.prepare(claim)
    assert time.monotonic() - started >= 2


def test_a_claim_that_is_not_yet_readable_is_asked_for_again(node, proxy, kubelet):
    answers = [Answer(403, "no relationship found")] * 2
    proxy.rule = lambda seen: answers.pop() if answers and "claims" in seen.path else None
    assert kubelet.can_prepare(node.claim("chip-0"))


def test_a_request_rate_that_is_set_is_kept(node):
    node.install("fake", chips=4)
    node.start("--kube-api-qps=10", "--kube-api-burst=1")
    kubelet, claims = node.kubelet(), [node.claim() for _ in range(11)]
    started = time.monotonic()
    kubelet.prepare_batch(*claims)
    assert time.monotonic() - started >= 1


def test_a_list_is_paged_and_starts_over_when_it_expires(node, proxy):
    node.install("fake", chips=300)
    node.start()
    node.wait_for_devices(300)
    node.agent.stop()
    expiries = [Answer(410, {"kind": "Status", "reason": "Expired"})] * 2

    def small_pages(seen):
        seen.path = seen.path.replace("limit=500", "limit=2")
        return expiries.pop() if expiries and "continue=" in seen.path else None

    proxy.rule, before = small_pages, proxy.slice_writes()
    node.start()
    node.kubelet()
    node.agent.wait_until_ready()
    assert not expiries
    assert proxy.slice_writes() == before


@pytest.mark.concurrency
@pytest.mark.parametrize(
    "ending",
    [
        Answer(200, {"type": "ERROR", "object": {"kind": "Status", "code": 410}}),
        Answer(410, {"kind": "Status"}),
        Answer(200, "<html>\n"),
    ],
    ids=["410 as an event", "410 as a status", "garbage"],
)
def test_a_deletion_that_a_broken_watch_missed_is_found(node, proxy, ending):
    proxy.rule = lambda seen: ending if seen.is_watch else None
    node.install("fake", chips=1)
    node.start()
    node.api.delete(f"{SLICES}/{wait_for(node.slices)[0]['metadata']['name']}")
    node.wait_for_devices(1)
    assert all(f"ame%3D{node.name}" in seen.path for seen in proxy.seen if seen.is_watch)
    assert sum(seen.is_watch and "resourceslices" in seen.path for seen in proxy.seen) < 10


def test_a_watch_resumes_from_its_bookmark(node, proxy):
    bookmark = Answer(200, {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "77"}}})
    proxy.rule = lambda seen: bookmark if seen.is_watch else None
    node.install("fake", chips=1)
    node.start()
    wait_for(lambda: any(seen.path.endswith("resourceVersion=77") for seen in proxy.seen))


def test_a_resumed_watch_makes_the_agent_probe_the_server_again(node, proxy):
    node.install("fake", chips=1, partitions=2)
    node.start()
    node.wait_for_devices(3)
    wait_for(lambda: any(seen.is_watch for seen in proxy.seen))
    proxy.go_down()
    wait_for(lambda: proxy.refused)
    proxy.seen.clear()
    proxy.down = False
    wait_for(lambda: any(seen.is_watch for seen in proxy.seen))
    resumed = next(index for index, seen in enumerate(proxy.seen) if seen.is_watch)
    wait_for(lambda: any("dryRun" in seen.path for seen in proxy.seen[resumed:]))
