"""tgsom: a tree whose level is set by a spread factor, or by several in turn for a hierarchy."""

import numpy as np

from somcli.config import Config
from somcli.errors import ConfigError
from somcli.variants.trees import TREE_DEFAULTS, TreeGrowth, plan_tree, tree_variant


class StagedLevel(TreeGrowth):
    def level_at(self, steps: np.ndarray) -> np.ndarray:
        return 1 - _factors(self.config)[self.stage_at(steps)]

    def stage_at(self, steps: np.ndarray) -> np.ndarray:
        count = len(_factors(self.config))
        return np.minimum(steps * (count / max(self.growing_steps, 1)), count - 1).astype(np.int64)


def _factors(config: Config) -> np.ndarray:
    assert config.spread_factor
    return np.atleast_1d(config.spread_factor)


def _plan(config: Config, rows: int) -> Config:
    return plan_tree(config, rows, stages=len(_factors(config)))


def _check(config: Config) -> None:
    if (np.diff(_factors(config)) <= 0).any():
        raise ConfigError("a hierarchy grows from coarse to fine; give spread_factor in rising order")


ALGORITHM = tree_variant(
    _plan, StagedLevel.train, defaults=TREE_DEFAULTS | {"spread_factor": 0.5}, check=_check
)
