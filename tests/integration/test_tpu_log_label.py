"""The SELinux label of a claim's log directory. Without SELinux it is an ordinary attribute."""

import os

import pytest
from harness.tpu_node import TpuNode

LABEL = "security.selinux"


def test_a_labelled_log_directory_gets_the_label_that_containers_may_write(node):
    tpu = TpuNode(node)
    tpu.serve()
    claim = tpu.claim("0")
    directory = tpu.log_dir / claim.uid
    directory.mkdir(parents=True)
    try:
        os.setxattr(directory, LABEL, b"system_u:object_r:tmp_t:s0")
    except OSError as error:
        pytest.skip(f"cannot label a directory here: {error}")
    tpu.kubelet.prepare(claim)
    assert os.getxattr(directory, LABEL).rstrip(b"\0") == b"system_u:object_r:container_file_t:s0"
