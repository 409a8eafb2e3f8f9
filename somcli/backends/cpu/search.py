"""The fused search. Rows go a tile at a time, one row in each vector lane.

A float32 screen walks the tree, skips each ball that is too far from every row of the tile, and notes
each leaf's lowest score. A leaf whose score is within the screen's rounding error of a row's best is then
measured again in float64. So the screen decides what to look at, and never who wins.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from somcli.backends.cpu.compiler import inlined, kernel
from somcli.backends.cpu.scores import CODES, COSINE, EUCLIDEAN, grow, inverse_length
from somcli.backends.cpu.simd import (
    CACHE_LINE,
    WIDTH,
    aligned,
    bits,
    greater,
    item,
    lesser,
    load,
    lowest_bit,
    prefetch,
    root,
    smallest,
    spread,
    store,
    to_float32,
    to_float64,
    where,
)
from somcli.backends.cpu.tree import FAN, LEAF, SAFE_SCORE, Tree
from somcli.metrics import Metric

ALL_LANES = (1 << WIDTH) - 1 if WIDTH < 64 else -1
PITCH = WIDTH + 16  # between features of a tile: a power of two would crowd a few cache sets
STACK = 64  # three waiting balls for each level of the largest map
UNIT_ROUNDING = 2.0**-24


class Scratch(NamedTuple):
    raw: np.ndarray  # the tile's rows as given, features by lanes
    exact: np.ndarray  # scaled, float64
    screen: np.ndarray  # scaled and centred, float32
    stack: np.ndarray  # balls waiting to be opened
    stack_scores: np.ndarray  # their centres' scores
    visited: np.ndarray  # leaves that were screened
    minima: np.ndarray  # their lowest scores
    best: np.ndarray  # lanes by 2: the two lowest exact scores
    best_units: np.ndarray

    @classmethod
    def fitting(cls, tree: Tree, dtype: np.dtype) -> "Scratch":
        leaves, features, _ = tree.exact.shape
        return cls(
            aligned((features, PITCH), dtype),
            aligned((features, PITCH), np.float64),
            aligned((features, WIDTH), np.float32),
            np.empty(STACK, np.int64),
            aligned((STACK, WIDTH), np.float32),
            np.empty(leaves, np.int64),
            aligned((leaves, WIDTH), np.float32),
            np.empty((WIDTH, 2)),
            np.empty((WIDTH, 2), np.int64),
        )


@cache
def search_kernel(metric_name: Metric, dtype: np.dtype) -> Any:
    metric = CODES[metric_name]

    @kernel(metric_name, dtype)
    def search(
        values: Any, order: Any, tree: Tree, prune: bool, scratch: Scratch, units: Any, scores: Any
    ) -> int:
        """Fill `units` and `scores` for the rows in `order`. Gives the count of leaves screened."""
        count, screened = units.shape[1], 0
        for start in range(0, len(order), WIDTH):
            rows = min(WIDTH, len(order) - start)
            _transpose(values, order, start, scratch.raw)
            size, gaps, empty = _scale(metric, tree, scratch)
            visits, limit = _screen(metric, tree, prune, scratch, size, gaps, count)
            _measure(metric, tree, scratch, visits, limit, gaps, count)
            screened += visits
            for lane in range(rows):
                row = item(order, start + lane)
                blank = empty >> lane & 1
                store(scores, row, np.nan if blank else item(scratch.best, 2 * lane))
                for rank in range(count):
                    store(
                        units, row * count + rank, -1 if blank else item(scratch.best_units, 2 * lane + rank)
                    )
        return screened

    return search


@inlined
def _transpose(values: Any, order: Any, start: int, raw: Any) -> None:
    """Copy rows into lanes, repeating the last row in lanes to spare, and start fetching the next tile."""
    features, last = values.shape[1], len(order) - 1
    for lane in range(WIDTH):
        coming = item(order, min(start + WIDTH + lane, last)) * features
        for feature in range(0, features, CACHE_LINE // values.itemsize):
            prefetch(values, coming + feature)
        prefetch(values, coming + features - 1)
        first = item(order, min(start + lane, last)) * features
        for feature in range(features):
            store(raw, feature * PITCH + lane, item(values, first + feature))


@inlined
def _scale(metric: int, tree: Tree, scratch: Scratch) -> tuple[Any, bool, int]:
    """Fill the tile. Gives each row's score against the centre, whether any has gaps, and the empty lanes.

    That score sets the row's rounding error. It is infinite for a row that the screen cannot judge.
    """
    features = len(scratch.raw)
    squares = spread(0, load(scratch.exact, 0, WIDTH))
    complete, filled = ALL_LANES, 0
    for feature in range(features):
        raw = to_float64(load(scratch.raw, feature * PITCH, WIDTH))
        scaled = (raw - item(tree.frame, feature)) * item(tree.frame, features + feature)
        store(scratch.exact, feature * PITCH, scaled)
        present = scaled == scaled
        complete, filled = complete & bits(present), filled | bits(present)
        if metric == COSINE:
            squares = grow(EUCLIDEAN, squares, where(present, scaled, 0))

    shrink = inverse_length(squares) if metric == COSINE else squares
    size = spread(0, load(scratch.screen, 0, WIDTH))
    for feature in range(features):
        scaled = load(scratch.exact, feature * PITCH, WIDTH)
        if metric == COSINE:
            scaled = scaled * shrink
            store(scratch.exact, feature * PITCH, scaled)
        centred = to_float32(scaled - item(tree.frame, 2 * features + feature))
        store(scratch.screen, feature * WIDTH, centred)
        # A gap changes the length of every unit, which the cosine screen does not follow.
        size = grow(metric, size, centred if metric == COSINE else where(centred == centred, centred, 0))
    if metric == COSINE:
        size, filled = where(shrink > 0, size, np.inf), filled & bits(squares < np.inf)
    return where(size < (SAFE_SCORE if tree.safe else 0), size, np.inf), complete != ALL_LANES, ~filled


@inlined
def _screen_four(metric: int, tree: Tree, slot: int, tile: Any, size: Any, gaps: bool) -> tuple[Any, ...]:
    """The tile's float32 scores against four slots."""
    points, first = tree.screen, slot * len(tile)
    if metric == COSINE or (metric == EUCLIDEAN and not gaps):  # one instruction a feature, against two
        norms = tree.half_norms
        a, b = spread(item(norms, slot), size), spread(item(norms, slot + 1), size)
        c, d = spread(item(norms, slot + 2), size), spread(item(norms, slot + 3), size)
        for feature in range(len(tile)):
            x, at = load(tile, feature * WIDTH, WIDTH), first + feature * FAN
            a, b = a - x * item(points, at), b - x * item(points, at + 1)
            c, d = c - x * item(points, at + 2), d - x * item(points, at + 3)
        return a * 2 + size, b * 2 + size, c * 2 + size, d * 2 + size
    a = b = c = d = spread(0, size)
    for feature in range(len(tile)):
        x, at = load(tile, feature * WIDTH, WIDTH), first + feature * FAN
        present = x == x
        a = grow(metric, a, where(present, x - item(points, at), 0))
        b = grow(metric, b, where(present, x - item(points, at + 1), 0))
        c = grow(metric, c, where(present, x - item(points, at + 2), 0))
        d = grow(metric, d, where(present, x - item(points, at + 3), 0))
    return a, b, c, d


@inlined
def _screen(metric: int, tree: Tree, prune: bool, scratch: Scratch, size: Any, gaps: bool, count: int) -> Any:
    """Screen the leaves that matter, nearest first. Gives their number, and the score that a winner is under.

    A score `s` is off by at most `error * (1.25 * size + 6 * s)`. Twice that separates a winner from a loser.
    """
    error = (len(scratch.screen) + 8) * UNIT_ROUNDING
    margin = error / (1 - 6 * error) if error < 0.1 else np.inf
    inflate, floor = 1 + 12 * margin, size * (2.5 * margin) + 1e-30
    squared = metric in (EUCLIDEAN, COSINE)
    best = second = limit = reach = spread(np.inf, size)
    unit_slots, stack, waiting = len(tree.units), scratch.stack, scratch.stack_scores
    visits, depth, slot = 0, 0, tree.top if prune else 0
    while True:
        lowest = spread(np.inf, size)
        for quartet in range(slot, slot + (LEAF if slot < unit_slots else FAN), FAN):
            a, b, c, d = _screen_four(metric, tree, quartet, scratch.screen, size, gaps)
            if slot < unit_slots:
                lowest = lesser(lesser(lesser(a, b), lesser(c, d)), lowest)
            else:
                for child, score in ((slot, a), (slot + 1, b), (slot + 2, c), (slot + 3, d)):
                    store(stack, depth, child)
                    store(waiting, depth * WIDTH, score)
                    depth += item(tree.radii, child) >= 0
        if slot < unit_slots:
            store(scratch.visited, visits, slot // LEAF)
            store(scratch.minima, visits * WIDTH, lowest)
            visits += 1
            best, second = lesser(best, lowest), lesser(second, greater(best, lowest))
            limit = greater(best if count == 1 else second, 0) * inflate + floor
            if not prune:
                slot += LEAF
                if slot == unit_slots:
                    return visits, limit
                continue
            reach = root(limit) if squared else limit
        else:
            _nearest_on_top(stack, waiting, depth, slot)

        while True:
            if depth == 0:
                return visits, limit
            depth -= 1
            ball = item(stack, depth)
            rim = reach + item(tree.radii, ball)
            if (
                bits(load(waiting, depth * WIDTH, WIDTH) > (rim * rim if squared else rim) * inflate + floor)
                != ALL_LANES
            ):
                slot = item(tree.below, ball)
                break


@inlined
def _nearest_on_top(stack: Any, waiting: Any, depth: int, first: int) -> None:
    """Sort the balls just stacked, those from slot `first` up, by their score in the middle lane."""
    bottom = depth - 1 - (item(stack, depth - 1) - first)
    for end in range(bottom + 1, depth):
        place = end
        while place > bottom:
            lower, upper = (place - 1) * WIDTH, place * WIDTH
            if item(waiting, lower + WIDTH // 2) >= item(waiting, upper + WIDTH // 2):
                break
            scores, ball = load(waiting, lower, WIDTH), item(stack, place - 1)
            store(waiting, lower, load(waiting, upper, WIDTH))
            store(stack, place - 1, item(stack, place))
            store(waiting, upper, scores)
            store(stack, place, ball)
            place -= 1


@inlined
def _measure(
    metric: int, tree: Tree, scratch: Scratch, visits: int, limit: Any, gaps: bool, count: int
) -> None:
    """Find each lane's best units in float64, among the leaves that screened under its limit."""
    for place in range(2 * WIDTH):
        store(scratch.best, place, np.inf)
        store(scratch.best_units, place, -1)
    for visit in range(visits):
        lanes = bits(load(scratch.minima, visit * WIDTH, WIDTH) > limit) ^ ALL_LANES
        leaf = item(scratch.visited, visit)
        while lanes:  # four lanes at a time, since a single sum would wait on itself
            second = lanes & lanes - 1
            third = second & second - 1
            fourth = third & third - 1
            four = (
                lowest_bit(lanes),
                lowest_bit(second) % WIDTH,
                lowest_bit(third) % WIDTH,
                lowest_bit(fourth) % WIDTH,
            )
            a, b, c, d = _measure_four(metric, tree.exact, leaf, scratch.exact, four, gaps)
            _keep_best(tree.units, leaf, a, scratch, four[0], count)
            if second:
                _keep_best(tree.units, leaf, b, scratch, four[1], count)
            if third:
                _keep_best(tree.units, leaf, c, scratch, four[2], count)
            if fourth:
                _keep_best(tree.units, leaf, d, scratch, four[3], count)
            lanes = fourth & fourth - 1


@inlined
def _measure_four(metric: int, points: Any, leaf: int, tile: Any, lanes: Any, gaps: bool) -> tuple[Any, ...]:
    """Four rows' exact scores against the units of a leaf."""
    first = leaf * len(tile) * LEAF
    a = b = c = d = spread(0, load(points, first, LEAF))
    if metric == COSINE:
        return (
            _chord(points, first, tile, lanes[0]),
            _chord(points, first, tile, lanes[1]),
            _chord(points, first, tile, lanes[2]),
            _chord(points, first, tile, lanes[3]),
        )
    for feature in range(len(tile)):
        w, at = load(points, first + feature * LEAF, LEAF), feature * PITCH
        a = grow(metric, a, _difference(item(tile, at + lanes[0]), w, gaps))
        b = grow(metric, b, _difference(item(tile, at + lanes[1]), w, gaps))
        c = grow(metric, c, _difference(item(tile, at + lanes[2]), w, gaps))
        d = grow(metric, d, _difference(item(tile, at + lanes[3]), w, gaps))
    return a, b, c, d


@inlined
def _difference(value: float, w: Any, gaps: bool) -> Any:
    x = spread(value, w)
    return where(x == x, w - x, 0) if gaps else w - x


@inlined
def _chord(points: Any, first: int, tile: Any, lane: int) -> Any:
    squares = score = spread(0, load(points, first, LEAF))
    pointing = False
    for feature in range(len(tile)):
        x = spread(item(tile, feature * PITCH + lane), score)
        squares = grow(COSINE, squares, where(x == x, load(points, first + feature * LEAF, LEAF), 0))
        pointing |= abs(item(tile, feature * PITCH + lane)) > 0
    shrink = inverse_length(squares)
    for feature in range(len(tile)):
        direction = load(points, first + feature * LEAF, LEAF) * shrink
        score = grow(COSINE, score, _difference(item(tile, feature * PITCH + lane), direction, True))
    return where(squares < np.inf, where(squares > (0 if pointing else np.inf), score, 2), np.inf)


@inlined
def _keep_best(units: Any, leaf: int, scores: Any, scratch: Scratch, lane: int, count: int) -> None:
    best, best_units, at = scratch.best, scratch.best_units, 2 * lane
    for _ in range(count):
        score = smallest(scores)
        place = lowest_bit(bits(scores == score)) % LEAF
        unit = item(units, leaf * LEAF + place)
        if score < item(best, at) or (score == item(best, at) and unit < item(best_units, at)):
            store(best, at + 1, item(best, at))
            store(best_units, at + 1, item(best_units, at))
            store(best, at, score)
            store(best_units, at, unit)
        elif score < item(best, at + 1) or (score == item(best, at + 1) and unit < item(best_units, at + 1)):
            store(best, at + 1, score)
            store(best_units, at + 1, unit)
        scores = where(load(PLACES, 0, LEAF) == place, spread(np.inf, scores), scores)


PLACES = np.arange(LEAF, dtype=np.float64)
