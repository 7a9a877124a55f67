import pytest

from mmbench.models.settings import ModelSettings

URL = "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    "rest",
    [
        *("@gpu01/v1", "@localhost", "@10.0.0.5", "@8000", "@gpu01:8000/v1", "@", "@//gpu01"),
        *("@HTTP://gpu01", "@htp://gpu01", "@httpd01/v1", "@http:/gpu01", "@http//gpu01", "@http"),
        *("@ http://gpu01", " http://gpu01/v1", "@me:pw@gpu01", "@20240620@gpu01", "\uff20gpu01"),
    ],
)
def test_an_address_without_its_scheme_is_refused(rest):
    with pytest.raises(ValueError, match="must start with http://"):
        ModelSettings(model=f"openai:llava{rest}")


@pytest.mark.parametrize(
    ("name", "url"),
    [
        *((name, url) for name in ("@cf/meta/llama", "claude-3@20240620") for url in (None, URL)),
        ("llava@q4_k_m", URL),
        ("llava@httpd", URL),
        ("qwen2.5vl:7b", "https://me:p@ss@gpu01/v1"),
    ],
)
def test_a_served_name_may_hold_an_at_sign(name, url):
    settings = ModelSettings(model=f"openai:{name}@{url}" if url else f"openai:{name}")
    assert (settings.target, settings.base_url) == (name, url)
