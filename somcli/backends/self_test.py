"""A tiny case on which a backend must agree with NumPy."""

import numpy as np

from somcli.backends.base import Backend, Chunk, Codebook, Steps
from somcli.backends.numpy import NumpyBackend
from somcli.errors import DeviceError
from somcli.lattice import Lattice


def self_test(backend: Backend) -> None:
    """Raise `DeviceError` unless a known answer comes out, and all three heavy steps match the reference."""
    corners = Codebook(np.array([[9.0, 9], [0, 0]]), np.zeros(2), np.ones(2), "euclidean")
    if not np.allclose(np.column_stack(backend.nearest(Chunk(np.array([[3.0, 4]])), corners)), [[1, 5]]):
        raise DeviceError("its self-test disagrees with a known answer on the search")

    random = np.random.default_rng(0)
    lattice, features = Lattice(7, 5), 5
    chunk = Chunk(random.normal(size=(150, features)))
    weights = random.normal(size=(lattice.units, features))
    codebook = Codebook(weights, np.full(features, 0.5), np.full(features, 2.0), "euclidean")
    box = np.repeat([[-9.0], [9.0]], features, axis=1)
    steps = Steps(chunk.values[:20], np.tile([0.5, 0.2], (20, 1)), lattice, "euclidean", box)

    def results(source: Backend) -> dict[str, np.ndarray]:
        return {
            "search": np.column_stack(source.nearest(chunk, codebook, 2)),
            "per-unit sums": source.unit_sums(chunk, codebook, codebook.offset).sums,
            "online steps": source.online(weights, steps)[0],
        }

    expected = results(NumpyBackend())
    for step, result in results(backend).items():
        if not np.allclose(result, expected[step], rtol=0, atol=1e-4):
            raise DeviceError(f"its self-test disagrees with NumPy on the {step}")
