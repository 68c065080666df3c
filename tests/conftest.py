import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def root():
    """Unlike tmp_path, short enough for socket paths."""
    directory = Path(tempfile.mkdtemp(prefix="polydra-", dir="/tmp"))
    yield directory
    shutil.rmtree(directory)
