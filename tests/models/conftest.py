import os

import pytest

from mmbench.models.openai import client


@pytest.fixture(autouse=True)
def no_ambient_account_and_short_waits(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)
