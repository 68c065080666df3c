"""`polydra backend check`: shipped backends pass, and each check can fail. Needs no API server."""

import re
import shutil
import subprocess

import pytest
from harness.build import BACKENDS, SOURCE, TEST_LIBRARIES
from harness.commands import Findings, polydra, tree
from harness.furiosa_host import FuriosaHost
from harness.tpu_host import TpuHost
from harness.tt_driver import TtDriver
from harness.tt_host import TtHost

EDITS = {"edits-dra", "edits-device-plugin", "edits-standalone"}
NEED_DEVICES = {"devices", "edits-repeat", "edits-host-root", "edits-nodes", "devices-closed"}
PREPARES = {"prepare", "prepare-shares", "prepare-pairs"}


def check(root, library, *flags, **environment):
    (root / "host").mkdir(exist_ok=True)
    usual = "--host-root=host", "--state-dir=state", "-o", "json"
    return Findings(polydra("backend", "check", *usual, library, *flags, cwd=root, **environment))


def rebuild_odd(root, *flags):
    """Replaces odd.so with one that also has the code in more.c."""
    sources = SOURCE / "tests/support/libraries/odd.c", "more.c"
    build = ["cc", "-shared", "-fPIC", f"-I{SOURCE}/sdk/include", *flags, *sources, "-o", "odd.so"]
    subprocess.run(build, cwd=root, check=True, umask=0o022)


@pytest.fixture
def odd(root):
    """Checks tests/support/libraries/odd.c, which conforms unless it is given orders."""
    shutil.copy(TEST_LIBRARIES / "odd.so", root)
    (root / "host/dev").mkdir(parents=True)
    (root / "host/dev/odd").touch()

    def run(orders="", *flags):
        lines = ["complete", *orders.split(", ")]
        (root / "odd.so.orders").write_text("".join(f"{line}\n" for line in lines))
        return check(root, "odd.so", *flags)

    return run


@pytest.fixture
def modal(root):
    """Checks tests/support/libraries/modal.c, which conforms unless it is given flaws."""
    (root / "host/dev").mkdir(parents=True, exist_ok=True)
    (root / "host/dev/modal").touch()

    def run(flaws="", *flags):
        library = TEST_LIBRARIES / "modal.so"
        return check(root, library, *flags, FLAWS=flaws, CALLS=str(root / "calls"))

    return run


def leave_old_claim(kubelet_dir, device):
    """For modal.c to adopt."""
    (kubelet_dir / "plugins/modal.example.com").mkdir(parents=True, exist_ok=True)
    (kubelet_dir / "plugins/modal.example.com" / device).touch()


@pytest.mark.parametrize(
    ("backend", "plug", "flags"),
    [
        ("fake", lambda _: None, "--fake-chips 4 --fake-partitions 2"),
        ("tpu", lambda host: TpuHost(host, "v6e", 8), ""),
        ("tpu", lambda host: TpuHost(host, "v4", 4), "--tpu-accelerator tpu-v4-podslice"),
        ("tt", lambda host: TtHost(host, "p150a", 2), ""),
        ("tt", lambda host: TtHost(host, "n300", 2), ""),
        ("furiosa", lambda host: FuriosaHost(host, count=2), ""),
    ],
    ids=["fake", "tpu v6e", "tpu v4", "tt p150a", "tt n300", "furiosa"],
)
def test_our_backends_conform_and_change_nothing(root, backend, plug, flags):
    (root / "host").mkdir()
    plug(root / "host")
    before = tree([root])
    findings = check(root, BACKENDS / f"{backend}.so", *flags.split())
    assert findings.checks("failed", "warning") == set()
    assert findings.checks("ok") >= EDITS | NEED_DEVICES | {"health", "concurrency", "counters"}
    assert tree([root]) == before


@pytest.mark.parametrize(
    ("backend", "plug", "flags", "passed"),
    [
        ("tpu", lambda host: TpuHost(host, "v6e", 8), "--tpu-log-dir={}/logs", {"prepare"}),
        ("tt", lambda host: TtHost(host, "p300a", 2), "", {"prepare", "prepare-pairs", "reset"}),
    ],
    ids=["tpu", "tt"],
)
def test_our_backends_conform_when_they_may_prepare(root, request, backend, plug, flags, passed):
    (root / "host").mkdir()
    host, environment = plug(root / "host"), {}
    if isinstance(host, TtHost):
        driver = TtDriver(host, root / "driver.sock")
        request.addfinalizer(driver.close)
        environment = driver.environment
    library = BACKENDS / f"{backend}.so"
    findings = check(root, library, "--prepare", *flags.format(root).split(), **environment)
    assert findings.checks("failed", "warning") == set()
    assert findings.checks("ok") >= passed


@pytest.mark.parametrize(
    "flags",
    ["--fake-on-demand", "--fake-on-demand --fake-whole-chips=false --fake-shares=3"],
)
def test_a_simulated_backend_is_prepared_unasked_and_nothing_stays(root, flags):
    (root / "tmp").mkdir()
    (root / "control").mkdir()
    usual = "--fake-chips=2", "--fake-partitions=2", f"--fake-control-dir={root}/control"
    findings = check(root, BACKENDS / "fake.so", *usual, *flags.split(), TMPDIR=f"{root}/tmp")
    assert findings.checks("failed", "warning") == set()
    assert findings.checks("ok") >= PREPARES | {"on-demand", "reset", "abi-1.0-host"}
    assert [*root.glob("tmp/*"), *root.glob("control/*/*"), *root.glob("state")] == []


@pytest.mark.parametrize("backend", ["fake", "tpu", "tt", "furiosa"])
def test_without_hardware_they_pass_and_say_what_was_skipped(root, backend):
    findings = check(root, BACKENDS / f"{backend}.so")
    assert findings.checks("failed", "warning") == set()
    for skipped in EDITS | NEED_DEVICES:
        assert findings.text(skipped).startswith("skipped: the backend found no devices")


BROKEN = [
    ("crash load", "loads", r"crashed \| its process died of SIGSEGV in describe .*constructor"),
    ("newer-major", "abi", r"built for ABI 2\.\d"),
    ("stub-table", "abi", "table of 40 bytes lacks the required call edits"),
    ("null-table", "abi", "returned NULL"),
    ("fail describe", "description", "the vendor library is too old"),
    ("bad-driver-name", "description", "not a lower-case DNS name"),
    ("bad-cdi-kind", "description", 'cdi_kind "odd"'),
    ("bad-resource-name", "description", 'resource_name "kubernetes.io/odd"'),
    ("camel-setting", "description", '"chipCount" is not lower_snake_case'),
    ("bad-default", "description", 'n must be a whole number, not "many"'),
    ("mute open", "open", "failed without giving a reason"),
    ("exit open", "open", "crashed.*exited with status 3 in open"),
    ("fail enumerate", "enumerate", "the kernel module is not loaded"),
    ("crash health", "enumerate", "SIGSEGV in enumerate or health"),
    ("beyond-limits", "devices", "not a DNS label.*19.6.0.1.*cut to 64.*beyond the 32"),
    ("duplicates", "devices", "another has its hardware id.*also wants the name"),
    ("bad-overlaps", "counters", "consumes no counter.*two DNS labels.*whose total is 1"),
    ("health-by-name", "health", '"chip-0", which enumerate did not list'),
    ("no-reason", "health", "unhealthy without a reason"),
    ("counts-scans", "stable", 'changed its attribute "scans"'),
    ("id-of-process", "second-process", "is no longer listed.*is new"),
    ("needs-hardware", "no-hardware", "there is no /dev/odd"),
    ("relative-path", EDITS, '"dev/odd" is not an absolute path'),
    ("wrong-index", EDITS, "an index that is not in the claim"),
    ("mute edits", EDITS, "without giving a reason"),
    ("only-dra", EDITS - {"edits-dra"}, "refuses every claim.*only for DRA"),
    ("crash edits", EDITS | {"unknown-device"}, "crashed.*SIGSEGV in edits"),
    ("counts-edits", "edits-repeat", "asked again, the edits for chip-0 differ"),
    ("edits-of-process", "edits-repeat", "in a new process, the edits for chip-0 differ"),
    ("leaks-host-root", "edits-host-root", '/host/dev/odd"'),
    ("trusts-ids", "unknown-device", "crashed.*SIGSEGV in edits"),
    ("looks-for-node, fail unprepare", "unprepare", "for a device that has vanished"),
    ("adopt-outside", "adopt", '"../outside.json" is not the bare name'),
    ("bad-readings", "telemetry", "twice.*finite.*snake.*base unit.*not list.*own.*fell"),
    ("bad-labels", "labels", 'the key "family".*the value "Odd One"'),
    ("minds-order", "affinity", "in reverse order"),
    ("concurrent, racy", "concurrency", "during other calls, the edits .* differ"),
    ("looks-for-node, keeps-open", "devices-closed", 'keeps ".*/host/dev/odd" open'),
    ("crash close", "close", "crashed.*SIGSEGV in close"),
    ("edits-write", "read-only", "in state_dir, during the check edits-dra"),
]


FLAWED = [
    ("card-apart", "counters", '"S1-h0" is secondary but shares no counter with a primary'),
    ("off-step", "request-policies", "a whole number of steps from min"),
    ("exclusive", "exclusive", 'device "S1" has DRA_DEVICE_MAY_SHARE'),
    ("vetoes", "on-demand", "refuses half-0 although .* so prepare is never called"),
    ("silent", {"on-demand", "prepare"}, "edits (without .*)?accepts half-0"),
    ("no-prepare", "on-demand", "has no prepare.*has no unprepare"),
    ("card-waits", "edits-unprepared", "the edits for card differ"),
    ("unknown-kind", "config-kinds", '"VfioConfig", which describe did not give'),
    ("bad-notice", "notices", 'agent\'s own taints.*"card", which enumerate did not list'),
    ("relative-need", "needs", '"dev/modal" is not an absolute path'),
    ("bad-finding", "diagnose", "has the level 0"),
    ("restarts", {"restart", "reset"} | PREPARES, "asks for a restart.*: the driver is new"),
    ("trusts-host", "abi-1.0-host", "crashed.*SIGSEGV in enumerate"),
    ("always-dotted always-on-demand", "abi-1.0-host", '"clock.mhz" has a dot.*"S1-h0" is made on'),
    ("keeps-open", "devices-closed", "keeps .*/dev/modal.*set the flag"),
    ("incomplete", "prepare", "accepts half-0, with an answer that is not the one after prepare"),
    ("forgets", "prepare", "in a new process, half-0 is lost"),
    ("prepares-once", "prepare", "a second prepare of half-0 fails: the partition exists"),
    ("unprepares-once", "prepare", "half-0, whose prepare never ran"),
    ("leaves-partition", PREPARES, "edits still accepts half-0|half-0 is left behind"),
    ("shy", "prepare-pairs", "half-0 is left behind after unprepare"),
    ("crashes", PREPARES, "crashed.*SIGSEGV in prepare"),
    ("ignores-others", "prepare-shares", "the second share of half-0 is lost"),
    ("one-mode", "prepare-pairs", "after prepare of quarter-2, half-0 is lost"),
    ("resets-anything", "reset", "succeeds for a device that is not listed"),
    ("reset-loses-card", "reset", "card is no longer listed"),
]


def assert_fails(findings, failing, words):
    assert findings.checks("failed") == ({failing} if isinstance(failing, str) else failing)
    for failure in (one for one in findings.all if one["status"] == "failed"):
        assert re.search(words, findings.text(failure["check"]))
        assert failure["rule"]


@pytest.mark.parametrize(("orders", "failing", "words"), BROKEN, ids=[row[0] for row in BROKEN])
def test_a_fault_fails_its_own_check_with_the_rule(odd, orders, failing, words):
    assert_fails(odd(orders), failing, words)


@pytest.mark.parametrize(("flaws", "failing", "words"), FLAWED, ids=[row[0] for row in FLAWED])
def test_a_fault_in_what_abi_1_1_added_fails_its_own_check(modal, root, flaws, failing, words):
    assert_fails(modal(flaws, "--prepare"), failing, words)
    calls = (root / "calls").read_text().splitlines()
    for index, call in enumerate(calls):
        assert not call.startswith("prepare") or f"un{call}" in calls[index:]


def test_every_check_passes_and_is_shown_to_fail(odd, modal, root):
    runs = [
        odd("concurrent, looks-for-node, shareable, grouped, longer-table"),
        modal("", "--prepare"),
        modal("notice"),
        check(root, BACKENDS / "furiosa.so", f"--host-root={FuriosaHost(root / 'npu').root}"),
    ]
    assert [run.checks("failed", "warning") for run in runs] == [set()] * len(runs)
    in_tables = {row[1] for row in BROKEN + FLAWED if isinstance(row[1], str)}
    shown_to_fail = in_tables | EDITS | {"restart", "file", "exports", "edits-nodes"}
    names = {one["check"] for one in runs[0].all}
    assert set().union(*(run.checks("ok") for run in runs)) == shown_to_fail == names
    manual = (SOURCE / "docs/cli.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_side_effects_wait_for_a_flag_that_suits_the_host_root(modal, root):
    assert re.match("skipped: .*; give --prepare", modal().text("prepare"))
    on_real_root = modal("", "--prepare", "--host-root=/", "--kubelet-dir=kubelet")
    for name in PREPARES:
        assert re.match("skipped: .*--allow-side-effects", on_real_root.text(name))
    assert "no listed device was reset" in on_real_root.text("reset")
    assert modal("reset-trusts-ids").checks("failed") == {"reset"}
    assert (root / "calls").read_text() == "unprepare no-such-device\n" * 6
    allowed = modal("", "--allow-side-effects", "--host-root=/", "--kubelet-dir=kubelet")
    assert allowed.checks("ok") >= {"prepare-shares", "prepare-pairs", "reset"}
    assert allowed.text("prepare").startswith('warning: "/dev/modal" is missing under /')


def test_doubtful_things_are_warnings_and_an_admitted_open_device_is_none(modal):
    findings = modal("unused-counter unmet-need incomplete keeps-open admits-open")
    assert findings.checks("failed") == set()
    assert findings.checks("warning") == {"counters", "needs", "on-demand"}
    assert re.search('CAP_FLY.*needs to open "/dev/modal": to make', findings.text("needs"))
    assert re.match('ok: .*keeps ".*/dev/modal" open', findings.text("devices-closed"))
    assert "warning: edits refuses admin access" in modal("refuses-admin").text("on-demand")
    shared_out = modal("greedy-default", "--modal-shares=3").text("request-policies")
    assert re.match('warning: .*"S1-h0" is too small for 3 default requests', shared_out)


def test_adopt_reads_under_host_root_and_must_name_listed_devices(modal, root):
    leave_old_claim(root / "host/var/lib/kubelet", "gpu-77")
    assert_fails(modal(), "adopt", '"gpu-77", but enumerate lists no device of that name')
    assert modal("built-for-1.0 card-apart").checks("failed") == set()
    leave_old_claim(root / "kubelet", "half-0")
    findings = modal("", "--kubelet-dir=kubelet", "--prepare")
    assert findings.text("adopt").startswith("ok: 1 holder")
    assert findings.text("prepare").startswith("skipped: every device is in use")


def test_unprepare_is_not_called_where_it_could_reach_a_device(odd, root):
    assert odd().text("unprepare").startswith("skipped: the backend lists devices even with")
    assert "prepare" not in (root / "odd.so.calls").read_text()


def test_hangs_are_named_and_later_checks_still_run(odd):
    findings = odd("hang adopt, hang close", "--timeouts-call-seconds=2")
    assert findings.checks("failed") == {"adopt", "close"}
    assert "the backend hung | its process hung in adopt for 2 s" in findings.text("adopt")
    assert "the backend hung" in findings.text("close")
    assert "affinity" in findings.checks("ok")


def test_a_crash_in_the_second_process_is_named_and_the_first_process_carries_on(odd, root):
    # This constructor kills every process that loads the library while the first one is alive.
    (root / "more.c").write_text(
        """#include <fcntl.h>
        #include <stdlib.h>
        #include <sys/file.h>
        __attribute__((constructor)) static void lock(void) {
          if (flock(open(LOCK, O_RDONLY), LOCK_EX | LOCK_NB) != 0) abort();
        }"""
    )
    rebuild_odd(root, f'-DLOCK="{root}/more.c"')
    findings = odd()
    assert re.match("failed: the backend crashed.*SIGABRT", findings.text("second-process"))
    assert findings.checks("ok") >= {"stable", "edits-dra", "close"}
    assert findings.text("unprepare").startswith("skipped: the backend does not start")


def test_refusing_some_sets_with_a_reason_is_allowed(odd):
    findings = odd("no-singles")
    assert findings.checks("failed") == set()
    assert "refuses 2, such as chip-0: its chips come in pairs" in findings.text("edits-dra")


def test_host_root_in_edits_is_found_even_when_it_is_the_root(odd):
    findings = odd("leaks-host-root", "--host-root=/", "--kubelet-dir=kubelet")
    assert "/proc/self/root/dev/odd" in findings.text()


def test_a_node_that_is_a_link_fails(odd, root):
    (root / "host/dev/odd").rename(root / "host/dev/odd0")
    (root / "host/dev/odd").symlink_to("odd0")
    assert odd("looks-for-node").checks("failed") == {"edits-nodes"}


def test_a_file_that_others_can_write_is_not_even_loaded(odd, root):
    (root / "odd.so").chmod(0o666)
    findings = odd()
    assert "chmod go-w" in findings.text("file")
    assert findings.checks("ok", "failed") == {"file"}
    assert not (root / "odd.so.calls").exists()


@pytest.mark.parametrize(
    ("content", "failing", "words"),
    [
        (None, "file", "No such file"),
        (lambda: b"text", "loads", "not an ELF"),
        (lambda: (TEST_LIBRARIES / "odd.so").read_bytes()[:4000], "loads", "cut short"),
        ((TEST_LIBRARIES / "without_entry.so").read_bytes, "loads", "does not export"),
        ((TEST_LIBRARIES / "unresolved.so").read_bytes, "loads", "vendor_library_init"),
    ],
    ids=["missing", "text", "cut short", "no entry", "unresolved"],
)
def test_a_file_that_is_not_a_backend_fails_early(root, content, failing, words):
    if content:
        (root / "x.so").write_bytes(content())
        (root / "x.so").chmod(0o644)
    findings = check(root, "x.so")
    assert findings.checks("failed") == {failing}
    assert words in findings.text(failing)
    assert findings.text("enumerate").startswith(f"skipped: {failing} failed")


@pytest.mark.parametrize(("attribute", "status"), [("", "failed"), ("weak", "warning")])
def test_other_exports_are_named(odd, root, attribute, status):
    (root / "more.c").write_text(f"__attribute__(({attribute})) int helper(void) {{ return 1; }}")
    rebuild_odd(root)
    assert re.match(f'{status}: .*"helper"', odd().text("exports"))


def test_settings_come_from_flags_on_either_side_or_from_a_file(root):
    def run(*words):
        return polydra("backend", "check", f"--host-root={root}", *words, cwd=BACKENDS)

    (root / "c.toml").write_text("[backends.fake]\nchips = 3")
    assert re.search(r"ok +enumerate +2 devices", run("--fake-chips", 2, "fake.so").stdout)
    assert re.search(r"enumerate +3 devices", run("./fake.so", "--config", root / "c.toml").stdout)
    assert "nearest valid flag is --fake-chips" in run("fake.so", "--fake-chps=1").stderr
    assert "flags that start with --fake-" in run("fake.so", "--chips=1").stderr
    assert run().returncode == 2


def test_the_text_explains_and_keeps_the_backends_own_output_apart(odd, root):
    odd("prints, no-reason")
    result = polydra("backend", "check", "odd.so", "--host-root=host", cwd=root)
    assert result.returncode == 1
    assert re.search(r"failed +health +.*\n +Rule: health reports.*\n +Fix: +Pass", result.stdout)
    assert "\x1b" not in result.stdout + result.stderr
    assert r"backend odd printed: \x1b[2Jprinted by the vendor" in result.stderr
