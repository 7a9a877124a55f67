"""Embedders, which turn texts into unit vectors."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


@runtime_checkable
class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> Vectors:
        """One row of length 1 for each text. No texts give the shape (0, 0)."""

    async def aclose(self) -> None: ...


def unit_vectors(rows: Sequence[Any]) -> Vectors:
    """Scale each row to length 1. Raises ValueError for one that is zero or not finite."""
    if not rows:
        return np.empty((0, 0), np.float32)
    vectors = np.array(rows, np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if vectors.ndim != 2 or not (np.isfinite(lengths).all() and lengths.all()):
        raise ValueError("a vector has no direction")
    unit: Vectors = (vectors / lengths).astype(np.float32)
    return unit
