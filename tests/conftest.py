import gc
import os
from pathlib import Path

import pytest

import mmbench
from tests.colour_store import paint_store
from tests.mock_record_run import Ward
from tests.mock_run import Clinic
from tests.mock_server import MockServer
from tests.ray_head import ENVIRONMENT

os.environ.update(ENVIRONMENT)  # Ray reads its variables once, when it is imported
os.environ["MMBENCH_OUTAGE_WAIT"] = "2"  # seconds, here and in the processes that tests start


@pytest.fixture(scope="module", autouse=True)
def freeze_imported_objects():
    """Keep the garbage collector from walking all of torch and transformers again and again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def test_data():
    """Real cases and reference figures, which their licences keep out of the repository."""
    folder = os.environ.get("MMBENCH_TEST_DATA")
    if not folder:
        pytest.skip("MMBENCH_TEST_DATA does not name the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture
def clinic(tmp_path, monkeypatch, request):
    """A store and a mock server. Reports have no figures, unless the test is marked `figures`."""
    if not request.node.get_closest_marker("figures"):  # drawing takes most of a report's time
        monkeypatch.setattr("mmbench.report.html.charts_of", lambda *_, **__: [])
    monkeypatch.setattr("mmbench.models.openai.client.FIRST_WAIT", 0.001)
    made = Clinic(tmp_path)
    with MockServer(made.handle) as made.server:
        yield made


@pytest.fixture(scope="session")
def painted(tmp_path_factory):
    """A store whose diagnoses show in the photos' colour, and a tiny recipe."""
    return paint_store(tmp_path_factory.mktemp("painted"))


@pytest.fixture(scope="session")
def checkpoint(painted, tmp_path_factory):
    out = tmp_path_factory.mktemp("checkpoint")
    mmbench.train_cnn(painted / "tiny.toml", cases=painted, out=out)
    return out


@pytest.fixture
def ward(clinic):
    return Ward(clinic)
