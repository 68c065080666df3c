"""A Debian machine in qemu's emulator, driven through qemu's guest agent."""

import base64
import json
import shlex
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .api import Object
from .waiting import wait_for

# For anything that the emulator does, on a busy machine.
PATIENCE = 600
# The address under which the machine reaches the loopback of the tests' network namespace.
OUTSIDE = "10.0.2.2"
NEEDLESS_UNITS = [
    "timers.target",
    "getty.target",
    "e2scrub_reap.service",
    "podman.service",
    "podman.socket",
    "podman-auto-update.service",
    "podman-restart.service",
]


class JsonSocket:
    """qemu's monitor and its guest agent both speak this: one object a line."""

    def __init__(self, path: Path) -> None:
        connection = socket.socket(socket.AF_UNIX)
        wait_for(lambda: connection.connect_ex(str(path)) == 0, f"qemu to serve {path}")
        connection.settimeout(PATIENCE)
        self._stream = connection.makefile("rw")

    def send(self, command: str, **arguments: Any) -> None:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._stream)
        self._stream.flush()

    def receive(self) -> Object:
        message = dict(json.loads(self._stream.readline()))
        assert "error" not in message, message
        return message

    def call(self, command: str, **arguments: Any) -> Any:
        self.send(command, **arguments)
        while "return" not in (message := self.receive()):
            pass
        return message["return"]


@dataclass
class Outcome:
    status: int
    output: str


class Vm:
    """Boots the folder that tests/systemd/make-image made, and never changes it.

    A copy of the folder `share` is at /mnt. With `own_clock`, the machine counts a nanosecond for
    each instruction, so that a slow or busy emulator trips none of its programs' timeouts.
    """

    def __init__(self, image: Path, share: Path, work: Path, own_clock: bool = False) -> None:
        subprocess.run(["mke2fs", "-qt", "ext4", "-d", share, work / "share.img", "1G"], check=True)
        masks = " ".join(f"systemd.mask={unit}" for unit in NEEDLESS_UNITS)
        clock = "-icount shift=0" if own_clock else ""
        options = f"""
            -accel tcg -cpu max {clock} -m 2048 -display none -serial file:{work}/console
            -kernel {image}/vmlinuz -initrd {image}/initrd.img
            -append 'root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off {masks}'
            -drive file={image}/disk.img,format=raw,if=virtio,snapshot=on
            -drive file={work}/share.img,format=raw,if=virtio
            -nic user,model=virtio-net-pci,ipv6=off -device virtio-rng -device virtio-serial
            -chardev socket,id=agent,path={work}/agent,server=on,wait=off
            -device virtserialport,chardev=agent,name=org.qemu.guest_agent.0
            -qmp unix:{work}/monitor,server=on,wait=off"""
        self._process = subprocess.Popen(["nice", "qemu-system-x86_64", *shlex.split(options)])
        self._work = work

    def wait_until_booted(self) -> None:
        self.monitor = JsonSocket(self._work / "monitor")
        self.monitor.call("qmp_capabilities")
        self._agent = JsonSocket(self._work / "agent")
        self._finish_boot()

    def _finish_boot(self) -> None:
        self._agent.call("guest-ping")
        self.attempt("systemctl is-system-running --wait")
        self.run(f"""
            mount -o ro /dev/vdb /mnt
            rm -f /var/lib/man-db/auto-update
            ip address add 10.0.2.15/24 dev eth0
            ip link set eth0 up
            ip route add default via {OUTSIDE}""")

    def attempt(self, script: str, timeout: float = PATIENCE) -> Outcome:
        """Runs bash as root. The output includes errors."""
        arguments = {"arg": ["-ec", f"exec 2>&1\n{script}"], "capture-output": True}
        pid = self._agent.call("guest-exec", path="/bin/bash", **arguments)["pid"]

        def ended() -> Any:
            status = self._agent.call("guest-exec-status", pid=pid)
            return status["exited"] and status

        status: Object = wait_for(ended, script, timeout)
        output = base64.b64decode(status.get("out-data", "")).decode(errors="replace")
        return Outcome(status.get("exitcode", -1), output.strip())

    def run(self, script: str) -> str:
        outcome = self.attempt(script)
        assert outcome.status == 0, f"{script}\nended with {outcome.status}:\n{outcome.output}"
        return outcome.output

    def wait_until(self, condition: str) -> None:
        self.run(f"timeout {PATIENCE // 3} bash -c {shlex.quote(_until(condition))}")

    def write(self, path: str, text: str, mode: str = "644") -> None:
        self.run(f"printf %s {shlex.quote(text)} | install -D -m {mode} /dev/stdin {path}")

    def exists(self, path: str) -> bool:
        return self.attempt(f"test -e {path}").status == 0

    def reboot(self) -> None:
        self.run("systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
        while self.monitor.receive().get("event") != "RESET":
            pass
        self._finish_boot()

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()


def _until(condition: str) -> str:
    return f"until {condition}; do sleep 1; done >/dev/null 2>&1"
