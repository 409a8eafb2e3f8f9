"""som-pso: a particle swarm polishes the trained map. Each particle is a whole codebook."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from somcli.analysis.tally import Tally
from somcli.backends.base import Chunk
from somcli.config import Config
from somcli.errors import ConfigError, log
from somcli.limits import MAX_WEIGHTS
from somcli.model import Model
from somcli.training import online
from somcli.training.job import Algorithm, Job, State
from somcli.training.online import Scratch
from somcli.variants.hybrids import plan_small_map
from somcli.variants.keys import REHEARSES, STEPS

INERTIA, ATTRACTION = 0.729, 1.494
SCATTER = 0.3  # of the quantization error
TOP_SPEED = 0.2  # of a feature's range
WIN_RATE = 0.001


def _train(job: Job, state: State | None) -> Iterator[State]:
    config = job.config
    assert config.t_max is not None and config.iterations is not None
    total = config.t_max + config.iterations
    if state is None or "places" not in state.scratch:
        for state in _first_stage(config)(job, state):  # noqa: B020
            yield replace(state, total=total)
        assert state
        state = State(state.done, total, state.weights, state.curve, _scatter(job, state.weights))

    before = state.scratch["before"].tolist()
    facts = {"quantization_error_before_swarm": before[0], "topographic_error_before_swarm": before[1]}
    yield (state := replace(state, facts=facts))
    for done in range(state.done + 1, total + 1):
        swarm = _fly(job, state.scratch, job.random(f"swarm {done}"))
        best = swarm["errors"].argmin()
        curve = np.vstack([state.curve, [done, swarm["errors"][best]]])
        yield (state := State(done, total, swarm["bests"][best], curve, swarm, facts=facts))


def _first_stage(config: Config) -> Callable[[Job, State | None], Iterator[State]]:
    if not config.conscience:
        return online.train
    from somcli.variants.sofm_c import Conscience

    return Conscience.train


def _error(job: Job, weights: np.ndarray) -> float:
    codebook = job.codebook(weights)

    def distance(chunk: Chunk) -> float:
        distances = job.backend.nearest(chunk, codebook).distances
        return float(distances.sum() if chunk.weights is None else distances @ chunk.weights)

    return job.rows.total(distance) / job.census.weight


def _scatter(job: Job, weights: np.ndarray) -> Scratch:
    """The first particle is the map itself, so the swarm's best is never worse."""
    model = Model(weights, job.space.offset, job.space.scale, job.columns, job.config)
    tally = job.rows.total(partial(Tally.of, model=model, backend=job.backend))
    before = tally.errors()
    noise = job.random("swarm").normal(size=(job.config.particles or 0, *weights.shape))
    noise[0], noise[..., job.moments.constant] = 0, 0
    if job.earlier:  # the new rows say nothing of the units that hold the old ones
        noise[:, tally.hits == 0] = 0
    places = weights + noise * (
        SCATTER * before["quantization_error"] / np.sqrt(len(job.columns)) * job.space.scale
    )
    errors = np.array([_error(job, place) for place in places])
    swarm = {"places": places, "speeds": np.zeros_like(places), "bests": places, "errors": errors}
    return swarm | {"before": np.array([before["quantization_error"], before["topographic_error"]])}


def _fly(job: Job, swarm: Scratch, random: np.random.Generator) -> Scratch:
    places, bests = swarm["places"], swarm["bests"]
    speeds = INERTIA * swarm["speeds"]
    for goal in (bests, bests[swarm["errors"].argmin()]):
        speeds += ATTRACTION * random.random(places.shape) * (goal - places)
    limit = TOP_SPEED * (job.box[1] - job.box[0])
    places = places + speeds.clip(-limit, limit, out=speeds)
    errors = np.array([_error(job, place) for place in places])
    bests = np.where((errors < swarm["errors"])[:, None, None], places, bests)
    return {
        **swarm,
        "places": places,
        "speeds": speeds,
        "bests": bests,
        "errors": np.fmin(errors, swarm["errors"]),
    }


def _plan(config: Config, rows: int) -> Config:
    config = plan_small_map(config, rows)
    if (config.particles or 0) * config.units * len(config.columns or ()) > MAX_WEIGHTS:
        raise ConfigError(f"the swarm is past the limit of {MAX_WEIGHTS:,} weights; lower particles or size")
    if config.conscience:
        log.info("som-pso with a conscience runs its steps on the CPU only, whatever the device")
        return config.replace(win_rate=config.win_rate or WIN_RATE)
    return config


def _check(config: Config) -> None:
    if config.win_rate and not config.conscience:
        raise ConfigError("win_rate paces a conscience; set conscience too, such as to 32")
    if config.conscience and (config.metric != "euclidean" or config.neighborhood == "mexican_hat"):
        raise ConfigError("a conscience needs Euclidean distance and no mexican_hat; leave conscience unset")


ALGORITHM = Algorithm(
    _plan,
    _train,
    defaults=REHEARSES
    | {"size": (4, 4), "particles": 20, "iterations": 100, "conscience": 0, "win_rate": None},
    refuses=STEPS,
    check=_check,
    work=lambda config: ((config.particles or 0) * (config.iterations or 0), 0),
)
