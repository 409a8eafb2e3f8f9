"""esom: inside the unit ball, each pull also pushes the unit outwards."""

from functools import cached_property
from typing import Any

import numpy as np

from somcli.backends.base import Chunk
from somcli.backends.cpu.compiler import inlined, kernel
from somcli.backends.cpu.simd import WIDTH, bits, greater, item, lesser, load, root, spread, store
from somcli.training import online
from somcli.training.online import Frame, Scratch
from somcli.variants.competition import LatticeRule, lattice_variant
from somcli.variants.grid import Grid, look_around
from somcli.variants.keys import REHEARSES
from somcli.variants.lanes import Lanes, from_lanes, lowest, measure, pull_by_level, single, to_lanes

TINY = 1e-12


class Expansion(LatticeRule):
    @cached_property
    def frame(self) -> Frame:
        """Centred, and shrunk by one factor until the rows and an earlier map fit in the ball."""
        job = self.job
        centred = Frame(job.moments.mean, job.space.factor, 1)

        def farthest(chunk: Chunk) -> list[float]:
            return [float(np.linalg.norm(np.nan_to_num(centred.enter(chunk.values)), axis=1).max())]

        reach = job.rows.total(farthest) + (farthest(Chunk(job.earlier.weights)) if job.earlier else [])
        stretch = self.radius / (max(reach) or 1)
        return Frame(centred.centre, centred.factor * stretch, stretch)

    @property
    def radius(self) -> float:
        assert self.config.ball_radius
        return self.config.ball_radius

    def start(self) -> tuple[np.ndarray, Scratch]:
        weights, scratch = super().start()
        excess = np.linalg.norm(self.frame.enter(weights), axis=1, keepdims=True) / self.radius
        inside = self.frame.centre + (weights - self.frame.centre) / np.maximum(excess, 1)
        return np.where(excess > 1 + TINY, inside, weights), scratch

    def advance(self, scratch: Scratch, steps: np.ndarray, rows: np.ndarray) -> tuple[Scratch, np.ndarray]:
        lanes, scores = to_lanes(scratch["working"]), np.empty(len(steps))
        _steps(
            lanes, self.grid, single(self.frame.enter(rows)), single(online.rates(self.job, steps)), scores
        )
        return {"working": from_lanes(lanes, self.config.units)}, scores


@kernel()
def _steps(lanes: Lanes, grid: Grid, rows: Any, rates: Any, scores: Any) -> None:
    units = len(grid.origins)
    for step in range(len(rows)):
        measure(lanes, units, rows, step, None)
        winner = lowest(lanes.scores, units)
        scores[step] = lanes.scores[winner]
        look_around(lanes, grid, winner)
        pull_by_level(lanes, units, rates, step)
        _pull_and_expand(lanes, units, rows, step)


@inlined
def _pull_and_expand(lanes: Lanes, units: int, rows: Any, step: int) -> None:
    """Lift the row and the weight onto the unit sphere, interpolate there, and drop the extra coordinate."""
    features, depth = rows.shape[1], 1.0
    for feature in range(features):
        x = rows[step, feature]
        depth -= x * x if x == x else 0
    height = np.sqrt(max(depth, 0.0))
    for first in range(0, units, WIDTH):
        rate = load(lanes.pulls, first, WIDTH)
        if bits(rate > 0):
            room = one = spread(1, rate)
            for feature in range(features):
                if rows[step, feature] == rows[step, feature]:
                    w = load(lanes.weights, first * features + feature * WIDTH, WIDTH)
                    room = room - w * w
            # Twice kappa is the squared chord, which in this form loses no digits.
            rise = root(greater(room, 0)) - height
            chord = lesser(load(lanes.scores, first, WIDTH) + rise * rise, 4)
            growth = one / root(greater(one - rate * (one - rate) * chord, TINY))
            for feature in range(features):
                x, at = item(rows, step * features + feature), first * features + feature * WIDTH
                if x == x:
                    w = load(lanes.weights, at, WIDTH)
                    store(lanes.weights, at, (w - rate * (w - x)) * growth)
            store(lanes.pulls, first, spread(0, rate))


ALGORITHM = lattice_variant(Expansion.train, defaults=REHEARSES | {"ball_radius": 0.99})
