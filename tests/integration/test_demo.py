"""The check that ends `make demo`."""

import subprocess

from harness.build import SOURCE


def test_the_demo_fails_for_a_record_or_a_spec(node, kubelet):
    def check():
        command = [SOURCE / "tests/testbed/leftovers", node.state_dir, node.cdi_dir]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        return done.returncode, int(done.stdout.splitlines()[0].rpartition(" ")[2])

    claim = node.claim("chip-0")
    kubelet.prepare(claim)
    assert check() == (1, 2)
    kubelet.unprepare(claim)
    node.agent.stop()
    assert check() == (0, 0)
    (node.cdi_dir / "stray.json").touch()
    assert check() == (1, 1)
