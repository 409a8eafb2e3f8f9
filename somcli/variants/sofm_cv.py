"""sofm-cv: all units start at one anchor, and the rows move out from it to where they belong."""

import numpy as np

from somcli.config import OWN_INIT, Config
from somcli.errors import ConfigError
from somcli.training import online
from somcli.training.job import Algorithm
from somcli.training.online import Rule, Scratch
from somcli.variants.keys import OWN_START, REHEARSES, STEPS

RAMP = 0.3


class ConvexCombination(Rule):
    @property
    def anchor(self) -> np.ndarray:
        """`(1/√d, …, 1/√d)` once scaled."""
        return self.job.space.offset + self.job.space.scale / np.sqrt(len(self.job.columns))

    def start(self) -> tuple[np.ndarray, Scratch]:
        return super().start() if self.job.earlier else (np.tile(self.anchor, (self.config.units, 1)), {})

    def advance(self, scratch: Scratch, steps: np.ndarray, rows: np.ndarray) -> tuple[Scratch, np.ndarray]:
        length = (self.config.ramp or 0) * (self.config.t_max or 0)
        if steps[0] + 1 < length:
            share = np.minimum(1, (steps[:, None] + 1) / length)
            rows = share * rows + (1 - share) * self.anchor
        return super().advance(scratch, steps, rows)


def _plan(config: Config, rows: int) -> Config:
    ramp = 0 if config.continues else RAMP
    return online.plan(config, rows).replace(ramp=ramp if config.ramp is None else config.ramp)


def _check(config: Config) -> None:
    if config.continues and config.ramp:
        raise ConfigError(
            f"a ramp would draw the units of {config.init} back to the anchor; leave ramp unset"
        )


ALGORITHM = Algorithm(
    _plan,
    ConvexCombination.train,
    defaults=REHEARSES | {"init": OWN_INIT, "ramp": None},
    refuses=STEPS | OWN_START,
    check=_check,
)
