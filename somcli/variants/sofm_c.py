"""sofm-c: a conscience handicaps each unit by its share of the wins."""

from typing import Any

from somcli.backends.cpu.compiler import kernel
from somcli.backends.cpu.simd import WIDTH, load, store
from somcli.variants.competition import WinTracking, lattice_variant, win
from somcli.variants.grid import Grid
from somcli.variants.keys import REHEARSES
from somcli.variants.lanes import Lanes, lowest, measure


class Conscience(WinTracking):
    def compete(self, lanes: Lanes, shares: Any, rows: Any, rates: Any, scores: Any) -> None:
        bias = (self.config.conscience or 0.0) * (self.job.spread * self.frame.stretch) ** 2
        _steps(lanes, self.grid, bias, shares, self.config.win_rate, rows, rates, scores)


@kernel()
def _steps(
    lanes: Lanes, grid: Grid, bias: float, shares: Any, win_rate: float, rows: Any, rates: Any, scores: Any
) -> None:
    """The rule's handicap is `bias * (share - 1/N)`, and its second term is the same for every unit."""
    units, handicapped = len(grid.origins), lanes.levels  # free until there is a winner
    for step in range(len(rows)):
        measure(lanes, units, rows, step, None)
        for first in range(0, units, WIDTH):
            store(handicapped, first, load(lanes.scores, first, WIDTH) + load(shares, first, WIDTH) * bias)
        winner = lowest(handicapped, units)
        scores[step] = lanes.scores[winner]
        win(lanes, grid, winner, shares, win_rate, rows, rates, step)


ALGORITHM = lattice_variant(Conscience.train, defaults=REHEARSES | {"conscience": 32, "win_rate": 0.001})
