"""The online map with another winner (sofm-c, dsom) or another update (esom)."""

from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from somcli.backends.base import Chunk
from somcli.backends.cpu.compiler import inlined, kernel
from somcli.backends.cpu.simd import WIDTH, bits, greater, item, lesser, load, root, spread, store
from somcli.config import Config
from somcli.errors import ConfigError
from somcli.neighborhoods import gaussian
from somcli.training import online
from somcli.training.init import initial_weights
from somcli.training.job import Algorithm, State
from somcli.training.online import Frame, Rule, Scratch
from somcli.variants.grid import Grid, between, grid_of, look_around
from somcli.variants.lanes import (
    Lanes,
    beside,
    fade,
    from_lanes,
    lowest,
    measure,
    pull,
    pull_by_level,
    single,
    to_lanes,
)
from somcli.variants.terms import EUCLIDEAN, REHEARSES, STEPS

CONSCIENCE, DIFFUSION, EXPANSION = range(3)
TINY = 1e-12


class Contest(NamedTuple):
    win_rate: float
    bias: float  # added to the score of a unit that always wins
    falloff: np.ndarray  # of the gas, at each lattice level
    group: np.ndarray  # room for the excited units
    sources: np.ndarray  # and for their scores


class LatticeRule(Rule):
    kind: int

    @property
    def tracks(self) -> bool:
        """Whether the model keeps each unit's share of the wins."""
        return self.config.algorithm in ("sofm-c", "dsom")

    @cached_property
    def grid(self) -> Grid:
        return grid_of(self.job.lattice, self.job.lattice.levels)

    @cached_property
    def contest(self) -> Contest:
        config = self.config
        bias = config.conscience * (self.job.spread * self.frame.stretch) ** 2 if config.conscience else 0.0
        falloff = gaussian(self.job.lattice.radii, config.diffusion or 1)
        size = min(config.group or 1, config.units)
        return Contest(config.win_rate or 0.0, bias, falloff, np.zeros(size, np.int64), np.zeros(size))

    def start(self) -> tuple[np.ndarray, Scratch]:
        even = np.full(self.config.units, 1 / self.config.units)
        saved = old.extras if (old := self.job.earlier_alike) and self.tracks else {}
        return initial_weights(self.job), {"win_shares": saved.get("win_shares", even)}

    def advance(self, scratch: Scratch, steps: np.ndarray, rows: np.ndarray) -> tuple[Scratch, np.ndarray]:
        lanes, units, scores = to_lanes(scratch["working"]), self.config.units, np.empty(len(steps))
        shares, rates = beside(lanes, scratch["win_shares"]), single(online.rates(self.job, steps))
        _steps(self.kind)(
            lanes, self.grid, self.contest, shares, single(self.frame.enter(rows)), rates, scores
        )
        return {"working": from_lanes(lanes, units), "win_shares": shares[:units]}, scores

    def describe(self, state: State) -> State:
        kept = {"win_shares": state.scratch["win_shares"]} if self.tracks else {}
        return replace(state, extras=kept)


class Conscience(LatticeRule):
    kind = CONSCIENCE


class Diffusion(LatticeRule):
    kind = DIFFUSION


class Expansion(LatticeRule):
    kind = EXPANSION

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


@cache
def _steps(kind: int) -> Any:
    @kernel(kind)
    def compete(
        lanes: Lanes, grid: Grid, contest: Contest, shares: Any, rows: Any, rates: Any, scores: Any
    ) -> None:
        units = len(grid.origins)
        for step in range(len(rows)):
            measure(lanes, units, rows, step, None)
            if kind == CONSCIENCE:
                winner = _fairest(lanes, units, contest, shares)
            elif kind == DIFFUSION:
                winner = _densest(lanes, grid, contest, shares)
            else:
                winner = lowest(lanes.scores, units)
            scores[step] = lanes.scores[winner]
            look_around(lanes, grid, winner)
            pull_by_level(lanes, units, rates, step)
            if kind == EXPANSION:
                _pull_and_expand(lanes, units, rows, step)
            else:
                pull(lanes, units, rows, step)
                fade(shares, units, 1 - contest.win_rate)
                shares[winner] += contest.win_rate

    return compete


@inlined
def _fairest(lanes: Lanes, units: int, contest: Contest, shares: Any) -> int:
    """The rule's bias is `C * (p - 1/N)`, and its second term is the same for every unit."""
    for first in range(0, units, WIDTH):
        store(
            lanes.levels, first, load(lanes.scores, first, WIDTH) + load(shares, first, WIDTH) * contest.bias
        )
    return lowest(lanes.levels, units)


@inlined
def _densest(lanes: Lanes, grid: Grid, contest: Contest, shares: Any) -> int:
    """Of the nearest few units, the one where their gas is thickest."""
    units, group, sources = len(grid.origins), contest.group, contest.sources
    for rank in range(len(group)):
        group[rank] = unit = lowest(lanes.scores, units)
        sources[rank], lanes.scores[unit] = lanes.scores[unit], np.inf
    nearest = sources[0]
    for rank in range(len(group)):
        lanes.scores[group[rank]] = sources[rank]
        sources[rank] = (nearest + TINY) / (sources[rank] + TINY) / (1 + units * shares[group[rank]])
    winner, thickest = group[0], 0.0
    for rank in range(len(group)):
        gas = 0.0
        for other in range(len(group)):
            gas += sources[other] * contest.falloff[np.int32(between(grid, group[rank], group[other]))]
        if gas > thickest:
            winner, thickest = group[rank], gas
    return winner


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


def check_pulls_only(config: Config) -> None:
    if config.neighborhood == "mexican_hat":
        raise ConfigError(
            f"{config.algorithm} cannot push units away as mexican_hat does; use another neighborhood"
        )


_variant = partial(
    Algorithm,
    online.plan,
    refuses=STEPS | EUCLIDEAN,
    check=check_pulls_only,
    cpu_only="steps",
)
SOFM_C = _variant(Conscience.train, defaults=REHEARSES | {"conscience": 32, "win_rate": 0.001})
DSOM = _variant(Diffusion.train, defaults=REHEARSES | {"group": 4, "diffusion": 1, "win_rate": 0.01})
ESOM = _variant(Expansion.train, defaults=REHEARSES | {"ball_radius": 0.99})
