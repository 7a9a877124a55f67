import asyncio

import numpy as np
import pytest

from mmbench.models.backends import identify, load_embedder
from mmbench.models.settings import ModelSettings
from mmbench.models.types import CallFailedError
from tests.mock_server import MockServer, Response, error


def embed(spec, *batches):
    async def together():
        settings = ModelSettings(model=spec)
        embedder = load_embedder(settings, identify(settings))
        try:
            return await asyncio.gather(*map(embedder.embed, batches))
        finally:
            await embedder.aclose()

    return asyncio.run(together())


def test_served_vectors_come_back_in_order_and_of_unit_length(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")

    def backwards(body):
        if len(server.requests) == 1:
            return error(429, "slow down")
        rows = [{"index": i, "embedding": [3, int(text)]} for i, text in enumerate(body["input"])]
        return Response(json={"data": rows[::-1]})

    with MockServer(backwards) as server:
        vectors, none = embed(f"openai:e@{server.url}", [str(n) for n in range(41)], [])
    assert (vectors.dtype, vectors.shape, none.shape) == (np.float32, (41, 2), (0, 0))
    np.testing.assert_allclose(vectors[4], [0.6, 0.8], rtol=1e-6)
    np.testing.assert_allclose(3 * vectors[:, 1] / vectors[:, 0], range(41), rtol=1e-6)
    assert [r.headers["Authorization"] for r in server.requests] == [None] * 3


@pytest.mark.parametrize("rows", [[], [{"embedding": [0, 0]}], [{"embedding": [1, None]}]])
def test_a_missing_or_empty_vector_is_never_used(rows):
    with (
        MockServer(lambda body: Response(json={"data": rows})) as server,
        pytest.raises(CallFailedError, match="garbled"),
    ):
        embed(f"openai:e@{server.url}", ["rash"])


@pytest.mark.real_model
def test_a_local_vector_does_not_depend_on_its_neighbours():
    texts = ["an itchy rash", "my skin itches and is red", "the invoice is overdue " * 9]
    vectors, alone = embed("hf:sentence-transformers/all-MiniLM-L6-v2", texts, texts[:1])
    assert (vectors.shape, vectors.dtype) == ((3, 384), np.float32)
    np.testing.assert_array_equal(vectors[0], alone[0])
    same, near, far = vectors @ vectors[0]
    assert same == pytest.approx(1) and near > 0.5 and far < 0.2
