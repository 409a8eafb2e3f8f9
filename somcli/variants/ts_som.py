"""ts-som: a pyramid of batch maps, trained from the top down, each level searched through the one above."""

from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from somcli.backends.base import Chunk, UnitSums
from somcli.backends.cpu.grouping import sum_by_unit
from somcli.config import Config
from somcli.errors import ConfigError
from somcli.formats.tables import Table
from somcli.lattice import Lattice
from somcli.model import Model
from somcli.training.init import principal_axes
from somcli.training.job import Algorithm, Job, State
from somcli.training.smoothing import smooth
from somcli.variants.descent import DescentReader
from somcli.variants.keys import EUCLIDEAN, OWN_RADIUS, OWN_SHAPE, OWN_START
from somcli.variants.levels import Levels, is_pyramid
from somcli.variants.pyramid import Pyramid, descend, lay_out


def _train(job: Job, state: State | None) -> Iterator[State]:
    """A level takes one stage to start and one for each epoch. `nodes` holds the levels begun so far."""
    config = job.config
    assert config.size and config.epochs is not None
    levels, stages = Levels(config.size), config.epochs + 1
    earlier = np.vstack([job.earlier.extras["pyramid"], job.earlier.weights]) if job.earlier else None
    nodes = state.scratch["nodes"] if state else job.moments.mean[None] if earlier is None else earlier[:1]
    curve = state.curve if state else np.empty((0, 2))

    def now(done: int) -> State:
        level = -(-done // stages)
        weights = nodes[levels.nodes(level)]
        for below in range(level + 1, levels.depth + 1):  # watchers see the lowest level's shape throughout
            weights = weights[levels.parents(below)]
        extras = {"pyramid": nodes[: levels.starts[-2]]}
        return State(done, levels.depth * stages, weights, curve, {"nodes": nodes}, extras=extras)

    yield now(first := state.done if state else 0)
    totals = _Totals(job, levels)
    for done in range(first, levels.depth * stages):
        level, epoch = done // stages + 1, done % stages - 1
        if epoch < 0:
            nodes = np.vstack([nodes, _start(job, levels, level, nodes, earlier)])
        else:
            sums = totals.of(nodes, level)
            coupling = config.coupling.at(np.array(epoch), config.epochs)
            means = _means(job, sums, levels.lattices[level], coupling, nodes[levels.nodes(level)])
            nodes = np.vstack([nodes[: levels.starts[level]], means])
            curve = np.vstack([curve, [len(curve), sums.distance / job.census.weight]])
        yield now(done + 1)


def _means(job: Job, sums: UnitSums, lattice: Lattice, coupling: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The batch rule. A unit with no rows of its own or next to it stays where it is."""
    totals = _with_neighbours(np.hstack([sums.sums, sums.counts]), lattice, coupling)
    values, counts = np.hsplit(totals, [len(job.columns)])
    return np.where(counts > 0, job.origin + values / np.where(counts > 0, counts, 1), old)


def _with_neighbours(values: np.ndarray, lattice: Lattice, share: float | np.ndarray) -> np.ndarray:
    """Each unit's values, plus a share of its direct neighbours'."""
    return smooth(values, lattice, (lattice.radii == 0) + share * (lattice.radii == 1))


def _start(job: Job, levels: Levels, level: int, nodes: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
    lattice, above, parents = levels.lattices[level], levels.nodes(level - 1), levels.parents(level)
    if earlier is not None:  # each unit follows its parent
        return earlier[levels.nodes(level)] + (nodes[above] - earlier[above])[parents]
    if level == 1:
        signs = lattice.coords - lattice.coords.mean(axis=0)
        return nodes[0] + (signs if lattice.k_x > 1 else signs[:, ::-1]) @ principal_axes(job)[1]
    copies = np.column_stack([nodes[above][parents] - job.origin, np.ones(lattice.units)])
    around = _with_neighbours(copies, lattice, 1) - copies
    return job.origin + (copies + around / around[:, -1:])[:, :-1] / 2


class _Totals:
    """Per-unit sums on the level in training."""

    def __init__(self, job: Job, levels: Levels) -> None:
        self.job, self.levels = job, levels
        # A row's winner on the frozen level above is found once, for as long as its chunk stays in memory.
        self._above: WeakKeyDictionary[Chunk, tuple[int, np.ndarray]] = WeakKeyDictionary()
        # An earlier map's units stand in for its rows. Without them the top levels would move
        # to the new rows, and cut off the way down to the old units.
        self._old = (
            Chunk(job.earlier.weights, job.earlier.extras["mass"].astype(float)) if job.earlier else None
        )

    def of(self, nodes: np.ndarray, level: int) -> UnitSums:
        pyramid = lay_out(self.levels, nodes, self.job.space.factor)
        sums = self.job.rows.total(lambda chunk: self._of_chunk(chunk, pyramid, level))
        return sums + replace(self._of_chunk(self._old, pyramid, level), distance=0) if self._old else sums

    def _of_chunk(self, chunk: Chunk, pyramid: Pyramid, level: int) -> UnitSums:
        job, values = self.job, chunk.values
        known, starts = self._above.get(chunk) or (0, np.zeros(len(values), np.int32))
        found = descend(pyramid, values, starts, level - known, job.backend)
        if level - known > 1:
            self._above[chunk] = level - 1, found.paths[:, -2].copy()
        winners = found.paths[:, -1].astype(np.int64) - self.levels.starts[level]
        sums, counts = sum_by_unit(chunk, slice(None), winners, self.levels.lattices[level].units, job.origin)
        distance = np.dot(found.distances, 1 if chunk.weights is None else chunk.weights).sum()
        return UnitSums(sums, counts, float(distance))


def _finish(model: Model, job: Job, table: Table) -> Model:
    """Say how often descent is right, and keep how many rows each unit stands for, the earlier ones too."""
    assert model.hits is not None
    reader, mass = DescentReader(model), model.hits
    if job.earlier:
        heirs = job.backend.nearest(Chunk(job.earlier.weights), model.codebook).units[:, 0]
        mass = mass + np.bincount(heirs, job.earlier.extras["mass"], len(mass))
    descended = reader.descend(job.sample.values, job.backend)[1].distances
    exact = job.backend.nearest(job.sample, model.codebook).distances
    return replace(model, extras={**model.extras, "mass": mass}).with_facts(
        search=model.config.search,
        agreement_on_training_rows=float(np.mean(descended <= exact * (1 + 1e-5))),
    )


def _check(config: Config) -> None:
    if not (config.size and is_pyramid(config.size)):
        raise ConfigError(
            "each level of ts-som doubles the one above; use a size such as 16x16, 128x128 or 64x1"
        )


ALGORITHM = Algorithm(
    lambda config, rows: config.replace(coupling=config.coupling.with_defaults(0.5, 0.1)),
    _train,
    defaults={"size": (16, 16), "epochs": 20, "coupling": None, "search": "descent"},
    refuses=EUCLIDEAN
    | OWN_SHAPE
    | OWN_RADIUS
    | OWN_START
    | dict.fromkeys(("t_max", "order", "epsilon"), "trains each level in batch epochs"),
    check=_check,
    continues=("ts-som",),
    cpu_only="descent",
    finish=_finish,
)
