"""The textbook, transcribed without any of somcli's code."""

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

METRICS = ["euclidean", "manhattan", "cosine", "chebyshev"]
TOPOLOGIES = ["rectangular", "hexagonal", "chebyshev", "ring"]


def distances(rows, weights, metric="euclidean"):
    """Rows by units, over each row's present features."""
    name = "cityblock" if metric == "manhattan" else metric
    rows = np.asarray(rows, dtype=float)
    if not np.isnan(rows).any():
        return cdist(rows, weights, name)
    return np.vstack([cdist([row[row == row]], weights[:, row == row], name) for row in rows])


def lattice_distances(k_x, k_y, topology, wrap=False, straight=False):
    """Units by units: shortest walks between adjacent cells, or straight lines between their centres."""
    units = np.arange(k_x * k_y)
    if topology == "ring":
        gap = abs(units[:, None] - units)
        return np.minimum(gap, len(units) - gap).astype(float)
    y, x = np.divmod(units, k_x)
    height = np.sqrt(3) / 2 if topology == "hexagonal" else 1
    centres = np.column_stack([x + (y % 2) / 2 * (topology == "hexagonal"), y * height])
    copies = [(a * k_x, b * k_y * height) for a in (-1, 0, 1) for b in (-1, 0, 1)] if wrap else [(0, 0)]
    lines = np.min([cdist(centres, centres + shift) for shift in copies], axis=0).round(12)
    if straight:
        return lines
    return shortest_path((lines > 0) & (lines < (1.5 if topology == "chebyshev" else 1.01)), unweighted=True)


def decay(start, end, kind, count):
    if kind == "inverse":
        k = (count - 1) * end / (start - end)
        return start * k / (np.arange(count) + k)
    spacing = {"exponential": np.geomspace, "linear": np.linspace}
    return np.full(count, start) if kind == "constant" else spacing[kind](start, end, count)


def pull(name, d, delta, a=0.02):
    u = d / delta
    if name == "mexican_hat":
        lobes = [np.cos(np.pi * u / 2), -a * np.sin(np.pi * (u - 1) / 2), a / 4 * np.sin(np.pi * (u - 3) / 2)]
        return np.select([u <= 1, u <= 3, u <= 5], lobes)
    gaussian, inside = np.exp(-(u**2) / 2), u <= 1 + 1e-9
    shapes = {"cut_gaussian": gaussian * inside, "gaussian": gaussian, "bubble": 1.0 * inside}
    return np.maximum(1 - u, 0).round(11) if name == "triangle" else shapes[name]


def online(weights, rows, lattice, epsilons, deltas, neighborhood="cut_gaussian", metric="euclidean"):
    """Rows are shown in order, over and over."""
    w, low, high = weights.copy(), np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
    for t, (epsilon, delta) in enumerate(zip(epsilons, deltas, strict=True)):
        x = rows[t % len(rows)]
        h = pull(neighborhood, lattice[distances([x], w, metric).argmin()], delta)[:, None]
        w += epsilon * h * np.nan_to_num(x - w)
        w = np.where((h < 0) & (x == x), np.clip(w, low, high), w)
    return w


def batch(weights, rows, lattice, deltas, neighborhood="cut_gaussian", metric="euclidean"):
    w = weights.copy()
    for delta in deltas:
        h = pull(neighborhood, lattice[:, distances(rows, w, metric).argmin(axis=1)], delta)
        total = h @ (rows == rows)
        w = np.divide(h @ np.nan_to_num(rows), total, out=w, where=total > 0)
    return w
