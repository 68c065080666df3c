"""The Debian package and its systemd unit, in a virtual machine."""

import json
import shlex

from .vm import Vm

APT = "DEBIAN_FRONTEND=noninteractive apt-get -y"
STANDALONE = 'mode = "standalone"\nbackends.fake.chips = 2\n'


class Service:
    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self.forget_journal()

    def install(self, directory: str = "current") -> str:
        return self.vm.run(f"{APT} install /mnt/{directory}/polydra_*.deb")

    def remove(self) -> None:
        self.vm.run(f"{APT} remove polydra")

    def purge(self) -> str:
        return self.vm.run("dpkg --purge polydra")

    def configure(self, settings: str) -> None:
        self.vm.write("/etc/polydra/conf.d/test.toml", settings)

    def start(self, settings: str) -> None:
        self.configure(settings)
        self.vm.run("systemctl restart polydra")

    def override(self, lines: str) -> None:
        self.vm.write("/run/systemd/system/polydra.service.d/test.conf", f"[Service]\n{lines}\n")
        self.vm.run("systemctl daemon-reload")

    def show(self, name: str) -> str:
        return self.vm.run(f"systemctl show --value --property {name} polydra")

    def wait_for_property(self, name: str, value: str) -> None:
        self.vm.wait_until(f"systemctl show --property {name} polydra | grep -x {name}={value}")

    def forget_journal(self) -> None:
        # With a filter, --after-cursor would skip the first match.
        cursor = self.vm.run("logger mark; journalctl --sync; journalctl -q -n 1 -o json")
        self._since = shlex.quote(f"--cursor={json.loads(cursor)['__CURSOR']}")

    def journal(self, options: str = "") -> str:
        """What the agent has logged since forget_journal."""
        return self.vm.run(f"journalctl --sync; {self._journalctl} {options}")

    def wait_for_journal(self, pattern: str) -> None:
        self.vm.wait_until(f"{self._journalctl} | grep -E {shlex.quote(pattern)}")

    @property
    def _journalctl(self) -> str:
        return f"journalctl -q -o cat -t polydra {self._since}"

    def devices(self, driver: str) -> set[str]:
        """Those in the driver's standalone spec."""
        spec = json.loads(self.vm.run(f"cat /run/cdi/polydra-{driver}.json"))
        return {device["name"] for device in spec["devices"]}

    def wait_for_device(self, driver: str, name: str, *, present: bool = True) -> None:
        listed = f"""grep -E '"name": ?"{name}"' /run/cdi/polydra-{driver}.json"""
        self.vm.wait_until(listed if present else f"! {listed}")

    def podman(self, options: str, script: str) -> str:
        run = "podman --log-level=error run --rm --network=none"
        return self.vm.run(f"{run} {options} --rootfs /mnt/busybox:O sh -ec {shlex.quote(script)}")

    def clean_up(self) -> None:
        print(
            self.vm.run(f"journalctl -q -o short-monotonic -u polydra {self._since} | tail -n 60")
        )
        self.vm.attempt("""
            set +e
            systemctl disable --now polydra
            systemctl reset-failed polydra
            rm -rf /etc/polydra/conf.d/* /var/lib/polydra /run/cdi /run/polydra /tmp/tpu_logs
            rm -r /run/systemd/system/polydra.service.d && systemctl daemon-reload""")
