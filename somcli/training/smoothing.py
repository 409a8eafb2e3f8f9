"""Spreading per-unit totals over the lattice, without a units-by-units matrix."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from somcli.lattice import Lattice

BAND = 256  # units of one lattice line at a time, so that a long chain needs no large matrix either


def smooth(totals: np.ndarray, lattice: Lattice, heights: np.ndarray) -> np.ndarray:
    """Each unit `i`'s sum over `j` of `h(i, j) * totals[j]`, given `h` at each of `lattice.radii`."""
    kernel = heights[lattice.levels]
    grid = totals.reshape(lattice.k_y, lattice.k_x, -1)
    across, down = kernel[0, lattice.k_y - 1], kernel[0, :, lattice.k_x - 1]
    if np.allclose(kernel, np.outer(down, across), rtol=1e-12, atol=1e-300):  # one axis at a time
        smoothed = _along_line(down, _along_line(across, grid).reshape(1, lattice.k_y, -1))
        return smoothed.reshape(totals.shape)

    # Columns first, so that all the lattice rows at one offset are a single product.
    columns = np.ascontiguousarray(grid.transpose(1, 0, 2))
    smoothed = np.zeros_like(columns)
    stride = len(kernel)
    for parity, offset in np.argwhere(kernel.any(axis=2)):
        dy = offset - lattice.k_y + 1
        first, stop = max(0, -dy), lattice.k_y - max(0, dy)
        first += (parity - first) % stride
        if first < stop:
            source = columns[:, first + dy : stop + dy : stride]
            spread = _along_line(kernel[parity, offset], source.reshape(1, lattice.k_x, -1))
            smoothed[:, first:stop:stride] += spread.reshape(source.shape)
    return smoothed.transpose(1, 0, 2).reshape(totals.shape)


def _along_line(taps: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """`result[:, i]` is the sum over `j` of `taps[j - i + length - 1] * lines[:, j]`."""
    length = lines.shape[1]
    matrix = sliding_window_view(taps, length)[::-1]
    if length <= BAND:
        return np.ascontiguousarray(matrix) @ lines
    result = np.zeros_like(lines)
    for start in range(0, length, BAND):
        for source in range(0, length, BAND):
            middle = source - start + length - 1
            if taps[max(0, middle - BAND) : middle + BAND].any():
                block = np.ascontiguousarray(matrix[start : start + BAND, source : source + BAND])
                result[:, start : start + BAND] += block @ lines[:, source : source + BAND]
    return result
