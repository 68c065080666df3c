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
TIMEOUT = 600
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
        connection.settimeout(TIMEOUT)
        self._stream = connection.makefile("rw")
        self._id = 0

    def send(self, command: str, **arguments: Any) -> None:
        self._id += 1
        request = {"execute": command, "arguments": arguments, "id": self._id}
        print(json.dumps(request), file=self._stream, flush=True)

    def receive(self) -> Object:
        message = dict(json.loads(self._stream.readline()))
        assert "error" not in message, message
        return message

    def call(self, command: str, **arguments: Any) -> Any:
        self.send(command, **arguments)
        # Skips events, and the answer to a call that a test's timeout has interrupted.
        while (message := self.receive()).get("id") != self._id:
            pass
        return message["return"]


@dataclass
class Outcome:
    status: int
    output: str


class Vm:
    """Boots a copy of the disk that tests/e2e/systemd/make-image made.

    A copy of the directory `share` is at /mnt. With `own_clock`, the machine counts a nanosecond
    for each instruction, so that a slow or busy emulator trips none of its programs' timeouts.
    """

    def __init__(self, image: Path, share: Path, work: Path, own_clock: bool = False) -> None:
        subprocess.run(["mke2fs", "-qt", "ext4", "-d", share, work / "share.img", "1G"], check=True)
        subprocess.run(["cp", "--sparse=always", image / "disk.img", work], check=True)
        masks = " ".join(f"systemd.mask={unit}" for unit in NEEDLESS_UNITS)
        clock = "-icount shift=0" if own_clock else ""
        self._options = f"""
            -accel tcg -cpu max {clock} -m 2048 -display none
            -chardev file,id=console,path={work}/console,append=on -serial chardev:console
            -kernel {image}/vmlinuz -initrd {image}/initrd.img
            -append 'root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off {masks}'
            -drive file={work}/disk.img,format=raw,if=virtio,cache=unsafe
            -drive file={work}/share.img,format=raw,if=virtio,readonly=on
            -nic user,model=virtio-net-pci,ipv6=off -device virtio-rng -device virtio-serial
            -chardev socket,id=agent,path={work}/agent,server=on,wait=off
            -device virtserialport,chardev=agent,name=org.qemu.guest_agent.0
            -qmp unix:{work}/monitor,server=on,wait=off"""
        self._work = work
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def has_power(self) -> bool:
        return self._process is not None

    def power_on(self) -> None:
        """Returns once the machine has booted."""
        self._process = subprocess.Popen(["qemu-system-x86_64", *shlex.split(self._options)])
        self.monitor = JsonSocket(self._work / "monitor")
        self.monitor.call("qmp_capabilities")
        self._agent = JsonSocket(self._work / "agent")
        self._finish_boot()

    def cut_power(self) -> None:
        """The machine loses its memory, and with it all that it has not written to a disk."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def discard(self) -> None:
        self.cut_power()
        for disk in self._work.glob("*.img"):
            disk.unlink()

    def _finish_boot(self) -> None:
        self._agent.call("guest-ping")
        self.attempt("systemctl is-system-running --wait")
        self.run(f"""
            mount -o ro /dev/vdb /mnt
            rm -f /var/lib/man-db/auto-update
            ip address add 10.0.2.15/24 dev eth0
            ip link set eth0 up
            ip route add default via {OUTSIDE}""")

    def attempt(self, script: str, timeout: float = TIMEOUT) -> Outcome:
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
        self.run(f"timeout {TIMEOUT // 3} bash -c {shlex.quote(_until(condition))}")

    def write(self, path: str, text: str, mode: str = "644") -> None:
        self.run(f"printf %s {shlex.quote(text)} | install -D -m {mode} /dev/stdin {path}")

    def exists(self, path: str) -> bool:
        return self.attempt(f"test -e {path}").status == 0

    def reboot(self) -> None:
        # It has no answer, which the guest agent might not live to give.
        self._agent.send("guest-shutdown", mode="reboot")
        while self.monitor.receive().get("event") != "RESET":
            pass
        self._finish_boot()

    def mount(self, nbd_socket: Path, directory: str, options: str) -> None:
        """Plugs in a further disk, which stays until the power is cut."""
        server = {"type": "unix", "path": str(nbd_socket)}
        self.monitor.call("blockdev-add", driver="nbd", server=server, **{"node-name": "further"})
        self.monitor.call("device_add", driver="virtio-blk-pci", drive="further")
        self.wait_until("test -b /dev/vdc")
        self.run(f"mount --mkdir -o {options} /dev/vdc {directory}")

    def expose(self, path: str, port: int) -> str:
        """Returns an address on the tests' loopback that leads to this Unix socket, until a cut."""
        self.run(f"""systemd-run --socket-property=ListenStream={port} \
            --socket-property=NoDelay=yes /lib/systemd/systemd-socket-proxyd {path}""")
        forward = {"command-line": f"hostfwd_add tcp:127.0.0.1:{port}-:{port}"}
        error = self.monitor.call("human-monitor-command", **forward)
        assert not error, error
        return f"127.0.0.1:{port}"


def _until(condition: str) -> str:
    return f"until {condition}; do sleep 1; done >/dev/null 2>&1"
