"""Where the build under test is."""

import importlib
import os
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("POLYDRA_BUILD", SOURCE / "build/release")).resolve()
POLYDRA = BUILD / "bin/polydra"
BACKENDS = BUILD / "lib/dra-backends"
TEST_LIBRARIES = BUILD / "tests/support/libraries"
SANITIZED = "POLYDRA_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()

sys.path.append(str(BUILD / "core/frontends/kubelet/proto"))
dra = importlib.import_module("dra_pb2")
registration = importlib.import_module("registration_pb2")
device_plugin = importlib.import_module("device_plugin_pb2")
