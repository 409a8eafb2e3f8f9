"""Held-out map quality with default settings, beside fastersom's defaults.

    python benchmarks/quality.py TABLE [TABLE ...]

Both get a 20x20 map and the same standardized rows: a seeded four fifths to train on, the rest to measure.
"""

import sys
from pathlib import Path

import fastersom
import numpy as np
from report import Report
from scipy.spatial.distance import cdist

import somcli
from somcli.formats.tables import choose_features, open_table

SIDE = 20
SEEDS = range(5)


def errors(weights: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """Quantization and topographic error, computed here so that both tools meet one definition."""
    distances = cdist(rows, weights)
    y, x = np.divmod(np.argsort(distances, axis=1)[:, :2], SIDE)
    return distances.min(axis=1).mean(), (np.maximum(np.ptp(x, axis=1), np.ptp(y, axis=1)) > 1).mean()


def read(path: str) -> np.ndarray:
    with open_table([path], reread=True) as table:
        rows = np.vstack([batch.values for batch in table.read(choose_features(table).features)])
    return rows[:, rows.std(axis=0) > 0]


def compare(rows: np.ndarray, seed: int) -> list[tuple[float, float]]:
    train, test = np.split(np.random.default_rng(seed).permutation(rows), [len(rows) * 4 // 5])
    train, test = ((part - train.mean(axis=0)) / train.std(axis=0) for part in (train, test))
    maps = [
        fastersom.SOM(SIDE, SIDE, random_state=seed, device="cpu").fit(train),
        somcli.SOM(size=(SIDE, SIDE), seed=seed).fit(train),
        somcli.SOM(size=(SIDE, SIDE), seed=seed, algorithm="batch").fit(train),
    ]
    return [errors(np.asarray(trained.weights_), test) for trained in maps]


def main() -> None:
    report = Report("table", "measure", "fastersom", "somcli", "somcli, batch")
    for path in sys.argv[1:] or sys.exit(__doc__):
        rows = read(path)
        means = np.mean([compare(rows, seed) for seed in SEEDS], axis=0)
        for measure, (peer, online, batch) in zip(("QE", "TE"), means.T, strict=True):
            report.row(
                Path(path).name, measure, f"{peer:.3f}", f"{online:.3f}", f"{batch:.3f}", met=online <= peer
            )
    report.finish()


if __name__ == "__main__":
    main()
