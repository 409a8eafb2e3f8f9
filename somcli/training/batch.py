"""Kohonen's batch map: each epoch, every unit becomes the neighborhood-weighted mean of the rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from somcli.backends.base import UnitSums
from somcli.config import Config
from somcli.training.defaults import plan_lattice
from somcli.training.init import initial_weights
from somcli.training.job import Algorithm, Job, State
from somcli.training.rows import sample
from somcli.training.smoothing import smooth

DEFAULT_EPOCHS = (10, 50)
NO_WEIGHT = 1e-290  # below this, a mean would be taken of numbers that have lost their digits


def plan(config: Config, rows: int) -> Config:
    config = plan_lattice(config, rows, delta_end=1)
    epochs = int(np.clip(config.lattice().units ** 0.5, *DEFAULT_EPOCHS))
    return config.replace(epochs=epochs if config.epochs is None else config.epochs)


def train(job: Job, state: State | None) -> Iterator[State]:
    assert job.config.epochs is not None
    state = state or State(0, job.config.epochs, initial_weights(job), np.empty((0, 2)))
    yield state
    for delta in job.config.delta.at(np.arange(state.done, state.total), state.total):
        totals, weight = _epoch(job, state, delta)
        curve = np.vstack([state.curve, [state.done, totals.distance / weight]])
        state = State(state.done + 1, state.total, _means(job, totals, delta, state.weights), curve)
        yield state


def _epoch(job: Job, state: State, delta: float) -> tuple[UnitSums, float]:
    """The units' totals, and the weight of the rows behind them. A wide radius needs few rows."""
    measure = partial(job.backend.unit_sums, codebook=job.codebook(state.weights), origin=job.origin)
    wanted = (job.config.sampling or np.inf) * len(state.weights) / delta**2
    if wanted >= job.rows.count:
        return job.rows.total(measure), job.census.weight
    chunk = sample(job.rows, int(wanted) + 1, job.random(f"epoch {state.done}"))
    return measure(chunk), len(chunk.values) if chunk.weights is None else chunk.weights.sum()


def _means(job: Job, totals: UnitSums, delta: float, weights: np.ndarray) -> np.ndarray:
    heights = job.config.pull()(job.lattice.radii, delta)
    smoothed = smooth(np.hstack([totals.sums, totals.counts]), job.lattice, heights, totals.counts.shape[1])
    sums, counts = np.hsplit(smoothed, [weights.shape[1]])
    reached = counts > NO_WEIGHT
    means = job.origin + sums / np.where(reached, counts, 1)
    if (heights < 0).any():  # a mean with negative weights can lie anywhere
        means = np.clip(means, *job.box)
    return means if reached.all() else np.where(reached, means, weights)


ALGORITHM = Algorithm(plan, train)
