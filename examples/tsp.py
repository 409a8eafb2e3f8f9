"""A short tour through the cities of a TSPLIB file, read off a ring that is trained on them.

    python examples/tsp.py FILE.tsp

The tour's city numbers go to stdout, and its length to stderr.
"""

import sys
from itertools import takewhile
from pathlib import Path

import numpy as np

import somcli

UNITS_PER_CITY = 3
PASSES = 100
RINGS_BY_CITIES = 1500  # small problems can afford the best of several rings
MOST_RINGS = 5

# How TSPLIB rounds the length of a leg, for each kind of problem in the plane.
LEGS = {
    "EUC_2D": lambda length: np.floor(length + 0.5),
    "CEIL_2D": np.ceil,
    "ATT": lambda length: np.ceil(length / 10**0.5),
}


def tour(cities: np.ndarray) -> np.ndarray:
    """The order in which to visit the rows of `cities`."""
    if len(np.unique(cities, axis=0)) <= 3:
        return np.lexsort(cities.T)
    rings = min(max(RINGS_BY_CITIES // len(cities), 1), MOST_RINGS)
    return min(
        (ring_order(cities, seed) for seed in range(rings)), key=lambda order: legs(cities, order).sum()
    )


def ring_order(cities: np.ndarray, seed: int) -> np.ndarray:
    cities = cities - cities.mean(axis=0)
    units = UNITS_PER_CITY * len(cities)
    ring = somcli.SOM(
        topology="ring",
        size=units,
        scale="none",  # scaling each axis on its own would distort the distances
        order="shuffle",
        neighborhood="gaussian",
        t_max=PASSES * len(cities),
        epsilon={"start": 0.8, "end": 0.1},
        delta={"start": units / 8, "end": 0.5},
        seed=seed,
    ).fit(cities)
    winners, weights = ring.predict(cities), ring.weights_
    # Cities that share a winner go in the direction that the ring runs there.
    direction = weights[(winners + 1) % units] - weights[winners - 1]
    return np.lexsort([((cities - weights[winners]) * direction).sum(axis=1), winners])


def legs(cities: np.ndarray, order: np.ndarray) -> np.ndarray:
    return np.linalg.norm(cities[order] - cities[np.roll(order, 1)], axis=1)


def read_problem(path: Path) -> tuple[np.ndarray, np.ndarray, str]:
    """The cities' numbers, their coordinates, and the kind of distance."""
    head, section, body = path.read_text(errors="replace").partition("NODE_COORD_SECTION")
    fields = {
        key.strip(): value.strip() for key, _, value in (line.partition(":") for line in head.splitlines())
    }
    kind = fields.get("EDGE_WEIGHT_TYPE", "EUC_2D")
    if not section or kind not in LEGS:
        raise ValueError(f"it needs a NODE_COORD_SECTION and an EDGE_WEIGHT_TYPE of {', '.join(LEGS)}")
    lines = [line.split() for line in body.lstrip(": \t").splitlines() if line.strip()]
    lines = list(takewhile(lambda words: words[0].isdigit(), lines))
    if not lines or any(len(words) != 3 for words in lines):
        raise ValueError("each city needs a line with its number, x and y")
    if int(fields.get("DIMENSION", len(lines))) != len(lines):
        raise ValueError(f"it has {len(lines)} cities, and a DIMENSION of {fields['DIMENSION']}")
    table = np.array(lines, dtype=float)
    if not np.isfinite(table).all():
        raise ValueError("a coordinate is not finite")
    return table[:, 0].astype(int), table[:, 1:], kind


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: python examples/tsp.py FILE.tsp")
    try:
        numbers, cities, kind = read_problem(Path(sys.argv[1]))
        order = tour(cities)
    except (OSError, ValueError, somcli.SomError) as error:
        sys.exit(f"cannot use {sys.argv[1]}: {error}")
    print(*numbers[order], sep="\n")
    print(f"length {LEGS[kind](legs(cities, order)).sum():.0f}", file=sys.stderr)


if __name__ == "__main__":
    main()
