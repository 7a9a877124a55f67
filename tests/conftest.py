import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def test_data():
    """Real cases and reference figures, which their licences keep out of the repository."""
    folder = os.environ.get("MMBENCH_TEST_DATA")
    if not folder:
        pytest.skip("MMBENCH_TEST_DATA does not name the folder of real test data")
    return Path(folder).resolve()
