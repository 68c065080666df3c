"""From installing to purging."""

import re
import subprocess

from harness.service import STANDALONE

FAKE = "fake.polydra.dev"
SPEC = f"/run/cdi/polydra-{FAKE}.json"
DEVICE_NAMES = f"/var/lib/polydra/drivers/{FAKE}/devices"


def test_a_fresh_install_starts_nothing_and_says_what_to_do(vm, service):
    service.purge()
    assert "systemctl enable --now polydra" in service.install()
    assert (service.show("ActiveState"), service.show("UnitFileState")) == ("inactive", "disabled")
    assert vm.run("systemd-analyze verify --man=no polydra.service") == ""


def test_without_a_mode_it_fails_once_and_says_why(vm, service):
    assert vm.attempt("systemctl start polydra").status != 0
    # One that is going to restart is "activating".
    assert (service.show("ActiveState"), service.show("NRestarts")) == ("failed", "0")
    assert "kubernetes.kubeconfig" in service.journal("-p warning")

    vm.run("""cp /etc/polydra/config.toml /tmp/
              sed -i 's/^#mode = .*/mode = "standalone"/' /etc/polydra/config.toml
              systemctl enable --now polydra
              cp /tmp/config.toml /etc/polydra/""")
    assert service.show("ActiveState") == "active"


def test_once_started_it_is_ready_and_it_stops_cleanly(vm, service):
    service.configure(STANDALONE)
    vm.run(f"systemctl start polydra; test -e {SPEC}")
    assert service.show("StatusText")
    assert "chip-1" in vm.run("polydra devices")
    vm.run("polydra doctor")
    vm.run(f"grep -E '^Max open files +65536 +65536 ' /proc/{service.show('MainPID')}/limits")
    vm.run("systemctl stop polydra")
    assert (service.show("Result"), service.show("ExecMainStatus")) == ("success", "0")
    assert vm.attempt("pgrep polydra").output == ""


def test_the_journal_has_priorities(vm, service):
    service.start(STANDALONE + "backends.absent.enabled = true\n")
    assert "absent" in service.journal("-p warning..warning")
    lines = service.journal("-p info..info").splitlines()
    assert [line for line in lines if re.match(r"polydra \S+ is running", line)]


def test_a_good_reload_is_applied_and_a_bad_one_is_not(vm, service):
    service.start(STANDALONE)
    pid = service.show("MainPID")
    service.configure(STANDALONE.replace("2", "3"))
    vm.run("systemctl reload polydra")
    service.wait_for_device(FAKE, "chip-2")

    service.configure(STANDALONE + "on_unhelthy = 1\n")
    assert vm.attempt("systemctl reload polydra").status != 0
    service.wait_for_property("ActiveState", "active")
    assert "on_unhelthy" in service.journal("-p warning")
    vm.write("/run/polydra/fake/chip-0", "unhealthy")
    service.wait_for_device(FAKE, "chip-0", present=False)
    assert "chip-2" in service.devices(FAKE)
    assert service.show("MainPID") == pid


def test_the_watchdog_is_fed_and_replaces_a_frozen_agent(vm, service):
    service.start(STANDALONE)
    for _ in range(2):
        fed = service.show("WatchdogTimestampMonotonic")
        vm.wait_until(f"! systemctl show -p WatchdogTimestampMonotonic polydra | grep ={fed}$")
    assert service.show("NRestarts") == "0"
    vm.run(f"kill -STOP {service.show('MainPID')}")
    service.wait_for_property("NRestarts", "1")
    service.wait_for_property("ActiveState", "active")
    assert "Watchdog timeout" in vm.run("journalctl -u polydra -n 50")


def test_an_upgrade_restarts_it_and_keeps_state_and_settings(vm, service):
    vm.run("echo 'backends.fake.partitions = 2' >>/etc/polydra/config.toml")
    service.start(STANDALONE)
    # Only the stored state knows of a chip that has vanished.
    vm.write("/run/polydra/fake/chip-1", "gone")
    service.wait_for_device(FAKE, "chip-1", present=False)
    pid = service.show("MainPID")

    assert "systemctl enable" not in service.install("newer")
    assert vm.run("dpkg-query -W -f '${Version}' polydra") == "999"
    assert service.show("ActiveState") == "active"
    assert service.show("MainPID") != pid
    listing = vm.run("polydra devices --all")
    assert "chip-1" in listing
    assert "chip-0-part-1" in listing
    service.purge()


def test_removing_keeps_state_and_purging_does_not(vm, service):
    service.start(STANDALONE)
    service.start(STANDALONE + 'cdi_dir = "/srv/cdi"\n')
    kept = [f"/run/cdi/polydra-{FAKE}_1234.json", "/run/cdi/other-vendor.json"]
    vm.run(
        f"systemctl enable polydra; test -e /srv/cdi/polydra-{FAKE}.json; touch {' '.join(kept)}"
    )
    assert vm.exists(SPEC)

    service.remove()
    assert vm.attempt("pgrep polydra").output == ""
    assert set(vm.run("find /run/cdi /srv/cdi -type f").split()) == set(kept)
    assert vm.exists(DEVICE_NAMES)
    assert vm.exists("/etc/polydra/config.toml")

    vm.run(f"rm /etc/polydra/conf.d/test.toml {kept[0]}")
    service.purge()
    assert vm.run("find /etc /usr /var/lib /var/cache /run/cdi -name '*polydra*'") == ""
    assert vm.exists(kept[1])


def test_purging_keeps_state_that_is_in_use(vm, service):
    claim_spec = f"/run/cdi/polydra-{FAKE}_1234.json"
    service.start(STANDALONE)
    vm.run(f"touch {claim_spec}")
    assert "Keeping /var/lib/polydra" in service.purge()
    assert vm.exists(claim_spec)

    service.install()
    vm.run(f"rm {claim_spec}; systemd-run -u other -p Type=notify polydra serve")
    vm.wait_until(f"test -e {SPEC}")
    assert "Keeping /var/lib/polydra" in service.purge()
    vm.run("systemctl stop other")
    assert vm.exists(DEVICE_NAMES)


def test_lintian_misses_only_a_maintainer_and_a_copyright_holder(packages):
    command = ["lintian", "--allow-root", *packages.glob("*.deb")]
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    tags = {line.split()[2] for line in report.splitlines()}
    assert tags - {"bogus-mail-host", "bogus-mail-host-in-debian-changelog", "root-in-contact"} == {
        "copyright-without-copyright-notice"
    }
