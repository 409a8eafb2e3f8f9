"""Kohonen's online rule: one row a step, each step seeing the one before it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from somcli.backends.base import Steps
from somcli.config import Config
from somcli.metrics import score_to_distance
from somcli.training import draws
from somcli.training.defaults import plan_lattice
from somcli.training.init import initial_weights
from somcli.training.job import Algorithm, Job, State
from somcli.training.rows import LocalRows, chunk_rows

STEPS_PER_UNIT = 500
CURVE_POINTS = 100
RUN_STEPS = 8192
RUN_WORK = 2_000_000_000  # weights visited in a run: a fraction of a second, so that Ctrl-C is heard
RUN_RATES = 1 << 20
NEGLIGIBLE_RATE = 1e-30  # and below float32's range a processor slows down


def plan(config: Config, rows: int) -> Config:
    config = plan_lattice(config, rows, delta_end=1)
    t_max = STEPS_PER_UNIT * config.lattice().units if config.t_max is None else config.t_max
    return config.replace(
        t_max=t_max, epsilon=config.epsilon.with_defaults(0.1 if config.continues else 0.5, 0.01)
    )


def train(job: Job, state: State | None) -> Iterator[State]:
    config, frame = job.config, Frame.around(job)
    assert config.t_max is not None
    if state is None:
        weights = initial_weights(job)
        scratch = {"working": frame.enter(weights), "errors": np.zeros(min(config.t_max, CURVE_POINTS))}
        state = State(0, config.t_max, weights, np.empty((0, 2)), scratch)
    yield state

    working, errors = state.scratch["working"], state.scratch["errors"]
    # Only the Mexican hat pushes, and finding the box costs a pass over the data.
    box = frame.enter(job.box) if config.neighborhood == "mexican_hat" else np.zeros((2, len(job.columns)))
    ends = np.linspace(0, state.total, len(errors) + 1).round()
    for steps, rows in runs(job, state.done, state.total):
        run = Steps(frame.enter(rows), rates(job, steps), job.lattice, config.metric, box)
        working, scores = job.backend.online(working, run)
        distances = score_to_distance(scores, config.metric) / frame.stretch
        errors = errors + np.bincount(np.searchsorted(ends, steps, "right") - 1, distances, len(errors))
        done = int(steps[-1]) + 1
        curve = np.column_stack([ends[1:], errors / np.diff(ends)])[ends[1:] <= done]
        yield State(done, state.total, frame.leave(working), curve, {"working": working, "errors": errors})


@dataclass(frozen=True)
class Frame:
    """Coordinates in which float32 serves: centred among the rows, and of moderate size."""

    centre: np.ndarray
    factor: np.ndarray
    stretch: float  # of a distance, against the model's own scaling

    @classmethod
    def around(cls, job: Job) -> "Frame":
        cosine = job.config.metric == "cosine"  # angles change with the centre, and not with the size
        centre = job.space.offset if cosine else job.origin
        sizes = abs(job.sample.values[:: len(job.sample.values) // 64 + 1] - centre) * job.space.factor
        typical = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1
        stretch = 2.0 ** (-32 * round(np.log2(typical) / 32))
        return cls(centre, job.space.factor * stretch, 1 if cosine else stretch)

    def enter(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) * self.factor

    def leave(self, values: np.ndarray) -> np.ndarray:
        return values / self.factor + self.centre


def rates(job: Job, steps: np.ndarray) -> np.ndarray:
    """`epsilon * h` for each step and each lattice distance that any of the steps reaches."""
    config = job.config
    assert config.t_max
    delta = config.delta.at(steps, config.t_max)
    table = config.pull()(_reached(job, delta.max())[:, None], delta) * config.epsilon.at(steps, config.t_max)
    table[abs(table) < NEGLIGIBLE_RATE] = 0
    return table.T


def runs(job: Job, done: int, total: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The remaining steps in short runs: their numbers, and the rows that they are shown."""
    rows, features = job.rows, len(job.columns)
    assert isinstance(rows, LocalRows)
    # Rows on disk cost a pass for each block, so fetch as many as the budget allows.
    block = max(chunk_rows(features + 8), job.memory // 4 // (8 * (features + 8)) if rows.spilled else 0)
    longest = min(RUN_STEPS, RUN_WORK // (job.lattice.units * features), total // job.reports)
    for first in range(done, total, block):
        steps = np.arange(first, min(first + block, total))
        values = rows.take(drawn_rows(job, steps)).values
        while len(steps):
            width = len(_reached(job, job.config.delta.at(steps[:RUN_STEPS][[0, -1]], total).max()))
            length = max(1, min(longest, RUN_RATES // width))
            yield steps[:length], values[:length]
            steps, values = steps[length:], values[length:]


def drawn_rows(job: Job, steps: np.ndarray) -> np.ndarray:
    config, rows = job.config, job.rows
    if config.order == "sequential":
        return steps % rows.count
    if config.order == "shuffle":
        return draws.shuffled(config.seed, steps, rows.count)
    shares = draws.uniform(config.seed, steps)
    assert isinstance(rows, LocalRows)
    return rows.at_shares(shares) if config.weight else (shares * rows.count).astype(np.int64)


def _reached(job: Job, delta: float) -> np.ndarray:
    radii = job.lattice.radii
    return radii[: np.flatnonzero(abs(job.config.pull()(radii, delta)) >= NEGLIGIBLE_RATE)[-1] + 1]


ALGORITHM = Algorithm(plan, train)
