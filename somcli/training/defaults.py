"""The size and radius that a lattice gets when the configuration leaves them open."""

from somcli.config import Config

MAX_DEFAULT_UNITS = 1600
CONTINUING_DELTA = 2  # a wide radius would wipe out the map that is being continued


def plan_lattice(config: Config, rows: int, delta_end: float) -> Config:
    size = config.size or default_size(config, rows)
    longest = size[0] * size[1] / 2 if config.topology == "ring" else max(size)
    start = min(longest / 2, CONTINUING_DELTA) if config.continues else longest / 2
    if config.neighborhood == "mexican_hat":  # its pull has fallen to nothing at delta
        start, delta_end = 2 * start, 1.5
    elif config.neighborhood == "triangle":
        delta_end = 2
    elif config.neighborhood == "gaussian":
        start, delta_end = start / 2, 0.6
    if config.sampling:  # which keeps the last epoch to about a thousand times `sampling` rows
        delta_end = max(delta_end, (size[0] * size[1]) ** 0.5 / 32)
    return config.replace(size=size, delta=config.delta.with_defaults(max(start, delta_end), delta_end))


def default_size(config: Config, rows: int) -> tuple[int, int]:
    units = min(5 * rows**0.5, MAX_DEFAULT_UNITS)
    if config.topology == "ring":
        return round(units), 1
    k_y = round(units**0.5)
    if config.wrap and config.topology == "hexagonal":
        k_y += k_y % 2
    return round(units / k_y), k_y
