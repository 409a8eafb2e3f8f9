"""growing and gcs: a mesh of simplices that splits an edge where error, or wins, pile up."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from somcli.backends.base import Chunk
from somcli.backends.cpu.compiler import kernel
from somcli.backends.cpu.simd import WIDTH
from somcli.config import Config
from somcli.errors import ConfigError
from somcli.formats.tables import Table
from somcli.lattice import Lattice
from somcli.model import Model
from somcli.training.init import initial_weights, principal_axes
from somcli.training.job import Algorithm, Job, State
from somcli.training.online import Rule, Scratch
from somcli.training.rows import sample
from somcli.variants import simplices
from somcli.variants.drawing import projected
from somcli.variants.growth import constant_rate
from somcli.variants.lanes import (
    Lanes,
    beside,
    edge_ends,
    fade,
    from_lanes,
    lowest,
    measure,
    pull,
    pull_by_edge,
    single,
    to_lanes,
)
from somcli.variants.terms import GROWN, MAY_REHEARSE, OWN_RADIUS

DEFAULT_UNITS = 50
BLOCKS_PER_UNIT = 1.4
RATE = 0.06
MAX_CORNERS = 5_000_000  # in many dimensions the simplices can double with each split
JURY_ROWS = 2000  # the fewest that judge which units are weak
JURY_ROWS_PER_UNIT = 40
JURY_CELLS = 1 << 22


@dataclass
class Mesh:
    lanes: Lanes
    units: int
    scores: np.ndarray
    simplices: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, scratch: Scratch, room: int) -> "Mesh":
        lanes = to_lanes(scratch["working"], room)
        scores = beside(lanes, scratch["scores"])
        return cls(lanes, len(scratch["working"]), scores, scratch["simplices"], scratch["edges"])

    def scratch(self) -> Scratch:
        shape = {"simplices": self.simplices, "edges": self.edges}
        return {"working": from_lanes(self.lanes, self.units), "scores": self.scores[: self.units], **shape}

    def split(self) -> None:
        """Halve the longest edge of the unit with the top score."""
        weights, new = self.lanes.weights, self.units
        top = int(self.scores[:new].argmax())
        others = np.sort(self.edges.ravel()[np.flatnonzero(self.edges == top) ^ 1])
        here, there = weights[top // WIDTH, :, top % WIDTH], weights[others // WIDTH, :, others % WIDTH]
        far = np.square(there - here, dtype=np.float64).sum(axis=1).argmax()
        weights[new // WIDTH, :, new % WIDTH] = here / 2 + there[far] / 2
        self.lanes.padding[new], self.units = 0, new + 1
        self.simplices, self.edges, neighbours = simplices.split(
            self.simplices, self.edges, top, others[far], new
        )
        if self.simplices.size > MAX_CORNERS:
            raise ConfigError(
                f"the mesh is past the limit of {MAX_CORNERS:,} simplex corners; lower dimension or max_units"
            )
        handed = self.scores[neighbours] / (len(neighbours) + 1)
        self.scores[new] = handed.sum()
        self.scores[neighbours] *= len(neighbours) / (len(neighbours) + 1)


class Growth(Rule):
    @cached_property
    def axes(self) -> np.ndarray:
        return principal_axes(self.job)[1] * self.job.space.factor

    def start(self) -> tuple[np.ndarray, Scratch]:
        assert self.config.dimension
        earlier, corners = self.job.earlier, self.config.dimension + 1
        weights = initial_weights(self.job, Lattice(corners, 1, "ring"))
        shape = earlier.extras["simplices"].astype(np.int64) if earlier else np.arange(corners)[None]
        return weights, {
            "scores": np.zeros(len(weights)),
            "simplices": shape,
            "edges": simplices.edges_of(shape),
        }

    def advance(self, scratch: Scratch, steps: np.ndarray, rows: np.ndarray) -> tuple[Scratch, np.ndarray]:
        config, every = self.config, self.config.split_every
        assert every and config.t_max and config.score_decay is not None
        room = min(config.units, len(scratch["working"]) + len(steps) // every + 1)
        mesh, rows, scores = Mesh.of(scratch, room), single(self.frame.enter(rows)), np.empty(len(steps))
        rates = single(config.epsilon.at(steps, config.t_max))
        rule = config.neighbor_share, 1 - config.score_decay, config.algorithm == "gcs"

        first = 0
        while first < len(steps):
            done = min((int(steps[first]) // every + 1) * every, int(steps[-1]) + 1)
            part = slice(first, first := done - int(steps[0]))
            ends = edge_ends(mesh.edges)
            _steps(mesh.lanes, mesh.units, mesh.scores, ends, rows[part], rates[part], *rule, scores[part])
            last = done == config.t_max
            if config.prune_every and (last or done % (every * config.prune_every) == 0):
                mesh = Mesh.of(self._pruned(mesh.scratch(), last), room)
            elif done % every == 0 and not last and mesh.units < config.units:
                mesh.split()
        return mesh.scratch(), scores

    def describe(self, state: State) -> State:
        graph = projected(state.scratch["working"], self.axes, state.scratch["edges"])
        return replace(state, graph=graph, extras={"simplices": state.scratch["simplices"]})

    @cached_property
    def _jury(self) -> Chunk | None:
        """Enough rows to tell the weak units, so that pruning costs no more as the table gets longer."""
        size = max(JURY_ROWS, JURY_ROWS_PER_UNIT * self.config.units)
        fits = size * len(self.job.columns) <= JURY_CELLS
        return sample(self.job.rows, size, self.job.random("jury")) if fits else None

    def _pruned(self, scratch: Scratch, last: bool) -> Scratch:
        job, codebook = self.job, self.job.codebook(self.frame.leave(scratch["working"]))

        def count(chunk: Chunk) -> np.ndarray:
            winners = job.backend.nearest(chunk, codebook).units[:, 0]
            return np.bincount(winners, chunk.weights, len(codebook.weights))

        hits = job.rows.total(count) if last or self._jury is None else count(self._jury)
        weak = hits < self.config.prune_below * hits.mean()
        if job.earlier:  # the new rows cannot tell which units the old ones needed
            weak[: len(job.earlier.weights)] = False
        left = simplices.prune(scratch["simplices"], hits, weak)
        if len(left) == len(scratch["simplices"]):
            return scratch
        kept, places = np.unique(left, return_inverse=True)
        shape = {
            "simplices": places.reshape(left.shape),
            "edges": simplices.edges_of(places.reshape(left.shape)),
        }
        return {"working": scratch["working"][kept], "scores": scratch["scores"][kept], **shape}


@kernel()
def _steps(
    lanes: Lanes,
    units: int,
    totals: Any,
    ends: Any,
    rows: Any,
    rates: Any,
    neighbor_share: float,
    keep: float,
    counts_wins: bool,
    scores: Any,
) -> None:
    for step in range(len(rows)):
        measure(lanes, units, rows, step, None)
        winner = lowest(lanes.scores, units)
        scores[step] = lanes.scores[winner]
        totals[winner] += 1 if counts_wins else min(scores[step], 1e30)
        fade(totals, units, keep)
        pull_by_edge(lanes, ends, len(ends) - WIDTH, winner, rates[step] * neighbor_share)
        lanes.pulls[winner] = rates[step]
        pull(lanes, units, rows, step)


def _plan(config: Config, rows: int) -> Config:
    assert config.dimension and config.split_every
    units = config.max_units or max(DEFAULT_UNITS, 2 * config.dimension)
    t_max = round(BLOCKS_PER_UNIT * config.split_every * units) if config.t_max is None else config.t_max
    config = constant_rate(config, RATE).replace(max_units=units, t_max=t_max)
    if config.algorithm == "gcs":  # a search of a larger mesh costs more, and so comes less often
        return config.replace(prune_every=config.prune_every or max(10, units // 10))
    return config


def _check(config: Config) -> None:
    if config.dimension and config.max_units and config.max_units <= config.dimension:
        raise ConfigError(f"one simplex of that dimension has {config.dimension + 1} units; raise max_units")


def _with_components(model: Model, job: Job, table: Table) -> Model:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges, units = model.layout.edges, len(model.weights)
    count, pieces = connected_components(
        coo_array((np.ones(len(edges)), edges.T), (units, units)), directed=False
    )
    return replace(model, clusters=pieces.astype(np.int64)).with_facts(components=int(count))


_DEFAULTS = MAY_REHEARSE | {
    "init": "sample",
    "max_units": None,
    "dimension": 2,
    "split_every": 200,
    "neighbor_share": 1 / 30,
    "score_decay": 0.0005,
}
_variant = partial(
    Algorithm,
    _plan,
    Growth.train,
    refuses=GROWN | OWN_RADIUS,
    check=_check,
    continues=("growing", "gcs"),
    cpu_only="steps",
)
GROWING = _variant(defaults=_DEFAULTS)
GCS = _variant(defaults=_DEFAULTS | {"prune_every": None, "prune_below": 0.1}, finish=_with_components)
