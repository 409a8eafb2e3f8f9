"""What sofm-c, dsom and esom share: the online map, with another winner or another update."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from somcli.backends.cpu.compiler import inlined
from somcli.config import Config
from somcli.errors import ConfigError
from somcli.training import online
from somcli.training.init import initial_weights
from somcli.training.job import Algorithm, State
from somcli.training.online import Rule, Scratch
from somcli.variants.grid import Grid, grid_of, look_around
from somcli.variants.keys import EUCLIDEAN, STEPS
from somcli.variants.lanes import Lanes, beside, fade, from_lanes, pull, pull_by_level, single, to_lanes


class LatticeRule(Rule):
    @cached_property
    def grid(self) -> Grid:
        return grid_of(self.job.lattice, self.job.lattice.levels)


class WinTracking(LatticeRule):
    """Keeps each unit's share of the wins, by which a subclass chooses the winner."""

    def compete(self, lanes: Lanes, shares: Any, rows: Any, rates: Any, scores: Any) -> None:
        """Run the compiled steps."""
        raise NotImplementedError

    def start(self) -> tuple[np.ndarray, Scratch]:
        shares, old = np.full(self.config.units, 1 / self.config.units), self.job.earlier_alike
        if old and self.config.algorithm != "som-pso":  # which borrows the conscience, and saves no shares
            shares = old.extras["win_shares"]
        return initial_weights(self.job), {"win_shares": shares}

    def advance(self, scratch: Scratch, steps: np.ndarray, rows: np.ndarray) -> tuple[Scratch, np.ndarray]:
        lanes, units, scores = to_lanes(scratch["working"]), self.config.units, np.empty(len(steps))
        shares, rates = beside(lanes, scratch["win_shares"]), single(online.rates(self.job, steps))
        self.compete(lanes, shares, single(self.frame.enter(rows)), rates, scores)
        return {"working": from_lanes(lanes, units), "win_shares": shares[:units]}, scores

    def describe(self, state: State) -> State:
        return replace(state, extras={"win_shares": state.scratch["win_shares"]})


@inlined
def win(
    lanes: Lanes, grid: Grid, winner: int, shares: Any, win_rate: float, rows: Any, rates: Any, step: int
) -> None:
    """The ordinary pull, and one more win in the winner's share."""
    units = len(grid.origins)
    look_around(lanes, grid, winner)
    pull_by_level(lanes, units, rates, step)
    pull(lanes, units, rows, step)
    fade(shares, units, 1 - win_rate)
    shares[winner] += win_rate


def _check(config: Config) -> None:
    if config.neighborhood == "mexican_hat":
        raise ConfigError(
            f"{config.algorithm} cannot push units away as mexican_hat does; use another neighborhood"
        )


lattice_variant = partial(Algorithm, online.plan, refuses=STEPS | EUCLIDEAN, check=_check, cpu_only="steps")
