"""The GPU half of peers.py: the same workloads beside fastersom, XPySom and a plain CuPy product."""

from collections.abc import Iterator

import cupy
import fastersom
import numpy as np
import xpysom
from report import seconds

import somcli


def product_and_argmin(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows, weights = cupy.asarray(rows), cupy.asarray(weights)
    half_norms, block = (weights**2).sum(axis=1) / 2, 2**27 // len(weights)
    blocks = [
        (half_norms - rows[at : at + block] @ weights.T).argmin(axis=1) for at in range(0, len(rows), block)
    ]
    return cupy.asnumpy(cupy.concatenate(blocks))


def jobs(rows: np.ndarray, size: tuple[int, int], ours: somcli.SOM) -> Iterator[tuple]:
    """As `peers.on_cpu`. Every call starts from rows in host memory and ends with its result there."""
    peer = fastersom.SOM(size[1], size[0], random_state=0, device="cuda")
    fit = seconds(lambda: ours.fit(rows))
    yield "batch fit", fit, "fastersom", seconds(lambda: peer.fit(rows)), True
    other = xpysom.XPySom(*size, rows.shape[1], random_seed=0, xp=cupy)
    yield "batch fit", fit, "XPySom", seconds(lambda: other.train(rows, 10)), True

    weights = ours.weights_.astype(np.float32)
    peer = fastersom.SOM.from_weights(weights, size[1], size[0], device="cuda")
    predict = seconds(lambda: ours.predict(rows))
    agree = (ours.predict(rows) == product_and_argmin(rows, weights)).mean() > 0.99
    yield "later predict", predict, "fastersom", seconds(lambda: peer.predict(rows)), agree
    yield "later predict", predict, "CuPy", seconds(lambda: product_and_argmin(rows, weights)), agree

    steps = 50_000
    card, processor = (
        somcli.SOM(size=size, t_max=steps, scale="none", device=name) for name in ("cuda", "cpu")
    )
    times = [seconds(lambda: som.fit(rows)) / steps for som in (card, processor)]  # noqa: B023
    yield "online step", times[0], "somcli on the CPU", times[1], True
