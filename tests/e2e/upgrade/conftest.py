import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def first_release():
    """Its source, with its build in build/release and its packages in build/package."""
    if "FIRST_RELEASE_DIR" not in os.environ:
        pytest.skip("needs tests/e2e/upgrade/run around it")
    return Path(os.environ["FIRST_RELEASE_DIR"])
