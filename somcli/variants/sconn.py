"""sconn: a tree whose level falls as training goes on, so that it covers the occupied space evenly."""

import numpy as np

from somcli.config import Config
from somcli.errors import ConfigError
from somcli.schedules import Schedule
from somcli.variants.trees import TREE_DEFAULTS, TreeGrowth, plan_tree, tree_variant

FALLING = 0.5  # the share of training in which the level falls


class FallingLevel(TreeGrowth):
    def level_at(self, steps: np.ndarray) -> np.ndarray:
        falling = max(2, round(FALLING * (self.config.t_max or 0)))
        # A tree that goes on stays at its last level: a wide one would drag old units over to the new rows.
        first = falling - 1 if self.config.continues else 0
        return self.config.level.at(np.clip(steps, first, falling - 1), falling)


def _plan(config: Config, rows: int) -> Config:
    level = config.level.with_defaults(2, 0.01 if config.own_levels else 0.3)
    return plan_tree(config, rows).replace(level=level)


def _check(config: Config) -> None:
    if config.own_levels and config.level.decay != Schedule().decay:
        raise ConfigError("with own_levels, each unit's level follows its wins; leave level.decay unset")


ALGORITHM = tree_variant(
    _plan,
    FallingLevel.train,
    defaults=TREE_DEFAULTS | {"level": None, "own_levels": False, "birth_step": 0.85},
    check=_check,
)
