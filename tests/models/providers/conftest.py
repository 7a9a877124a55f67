import os

import pytest

from mmbench.models.openai import parameters


@pytest.fixture(autouse=True)
def no_ambient_account(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def warnings_logged(monkeypatch):
    logged = []
    parameters._tell.cache_clear()
    monkeypatch.setattr(
        parameters.log, "warning", lambda text, *values: logged.append(text % values)
    )
    return logged
