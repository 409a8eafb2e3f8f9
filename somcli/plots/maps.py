"""Pictures that give each unit a colour."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from somcli.analysis.umatrix import u_matrix
from somcli.lattice import Lattice
from somcli.plots.cells import Cells, is_line
from somcli.plots.sheet import INDENT, MOST_SHAPES, WIDTH, Sheet, mark_original_units, whole_numbers
from somcli.plots.style import CATEGORIES, EMPTY, INK, MUTED, caption, spread
from somcli.plots.subject import Subject

MAP_LEFT, MAP_WIDTH, TALLEST_MAP = 0.7, 5.3, 5.3
PLANE_WIDTH, PLANE_GAP = 2.5, 0.4
MOST_NAMES = 40  # written on a map


def umatrix(subject: Subject) -> Sheet:
    note = "Dark valleys are groups of like units; bright ridges part them."
    name = f"mean {subject.model.config.metric} distance to neighbouring units"
    return _heat_map(subject, "U-matrix", note, name, _scale(u_matrix(subject.model), "magma"))


def hits(subject: Subject) -> Sheet:
    counts = subject.model.hits
    assert counts is not None
    rows = "training rows" if subject.sample is None else "rows of the data"
    note = f"{counts.sum():,.0f} {rows}. Empty units are grey: {(counts == 0).sum():,} of {len(counts):,}."
    colours = ListedColormap(colormaps["YlGnBu"](np.linspace(0.15, 1, 256))).with_extremes(bad=EMPTY)
    scale = ScalarMappable(Normalize(0, counts.max() or 1), colours)
    scale.set_array(np.ma.masked_equal(counts, 0))
    sheet = _heat_map(subject, "Hits", note, "rows won", scale)
    if counts.max() >= 1:  # weighted rows can count for less
        sheet.axes[-1].xaxis.set_major_locator(whole_numbers(6))
    return sheet


def components(subject: Subject) -> Sheet:
    model, cells, features = subject.model, subject.cells, subject.features
    note = "Each feature's weights, in the input's own units."
    if not subject.chosen and len(features) < len(model.columns):
        note = f"The first {len(features)} of {len(model.columns):,} features; --columns chooses others."
    lines = math.ceil(len(features) / (3 if len(features) <= 9 else 4 if len(features) <= 24 else 6))
    across = math.ceil(len(features) / lines)
    width = max(PLANE_WIDTH, (WIDTH - 2 * INDENT + PLANE_GAP) / across - PLANE_GAP)
    height = min(width * cells.tallness, 1.5 * PLANE_WIDTH)
    pitch = height + 1.0
    sheet = Sheet(
        "Component planes", note, lines * pitch, across * (width + PLANE_GAP) - PLANE_GAP + 2 * INDENT
    )
    for number, feature in enumerate(features):
        left, top = INDENT + number % across * (width + PLANE_GAP), number // across * pitch + 0.25
        axes, scale = sheet.place(left, top, width, height), _scale(model.weights[:, feature], "viridis")
        _paint(axes, cells, _colours(scale), len(features))
        axes.set(xticks=[], yticks=[])
        bar = _colour_bar(sheet.place(left + 0.15, top + height + 0.1, width - 0.3, 0.08), scale, 5)
        name = mark_original_units(bar.ax.xaxis, model.columns[feature], model.config)
        axes.set_title(name, size=10, y=1, pad=5)
    return sheet


def labels(subject: Subject) -> Sheet:
    model = subject.model
    assert model.labels is not None and model.confidence is not None
    column = caption(model.config.label or "label")
    note = f"Each unit's most common {column}." + " Pale units borrow theirs." * (0 in model.confidence)
    return _regions(subject, "Labels", note, model.labels, model.confidence == 0)


def clusters(subject: Subject) -> Sheet:
    groups = subject.model.clusters
    assert groups is not None
    count = len(np.unique(groups))
    note = f"{count:,} {'group' if count == 1 else 'groups'} of units."
    return _regions(subject, "Clusters", note, groups, np.zeros(len(groups), dtype=bool))


def _heat_map(subject: Subject, title: str, note: str, name: str, scale: ScalarMappable) -> Sheet:
    sheet, axes, below = _one_map(subject, title, note, 0.7)
    _paint(axes, subject.cells, _colours(scale))
    _colour_bar(sheet.place(MAP_LEFT + 0.65, below, MAP_WIDTH - 1.3, 0.12), scale, 6).set_label(name)
    return sheet


def _regions(subject: Subject, title: str, note: str, values: np.ndarray, pale: np.ndarray) -> Sheet:
    """Colour is never the only cue: borders part the groups, and each is named where it lies."""
    cells = subject.cells
    distinct, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    names = [caption(str(value)) for value in distinct]
    keyed = len(names) <= len(CATEGORIES)
    across = int(np.clip(60 // (max(map(len, names)) + 6), 1, 6))
    note += "" if keyed else " Colours repeat."
    footer = 0.15 + keyed * 0.22 * math.ceil(len(names) / across)
    sheet, axes, _ = _one_map(subject, title, note, footer)

    colours = to_rgba_array(CATEGORIES)[groups % len(CATEGORIES)]
    colours[pale] = 1 - 0.45 * (1 - colours[pale])
    _paint(axes, cells, colours)
    borders = cells.borders(groups)
    lines = LineCollection(list(borders), colors=INK, linewidths=1, capstyle="round", zorder=3)
    axes.add_collection(lines).set_rasterized(len(borders) > MOST_SHAPES)
    _name_regions(axes, subject, groups, {group: names[group] for group in np.argsort(-sizes)[:MOST_NAMES]})

    if keyed:
        legend = sheet.legend(
            [Patch(color=colour) for colour in CATEGORIES[: len(names)]],
            ["x" * len(name) for name in names],  # older matplotlib drops a name that starts with _
            loc="upper center",
            bbox_to_anchor=(MAP_LEFT + MAP_WIDTH / 2, footer + 0.1),
            bbox_transform=sheet.dpi_scale_trans,
            ncols=across,
            frameon=False,
            handlelength=0.9,
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)
    return sheet


def _name_regions(axes: Axes, subject: Subject, groups: np.ndarray, names: dict[int, str]) -> None:
    """Each name goes on the unit nearest its group's middle, unless another name is in the way."""
    centres = subject.cells.centres
    taken: list[Bbox] = []
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    for group, name in names.items():
        members = centres[groups == group]
        x, y = members[np.argmin(((members - np.median(members, axis=0)) ** 2).sum(axis=1))]
        text = axes.text(x, y, caption(name, 16), ha="center", va="center", size=8, bbox=box, zorder=4)
        extent = text.get_window_extent().padded(3)
        if extent.count_overlaps(taken):
            text.remove()
        else:
            taken.append(extent)


def _one_map(subject: Subject, title: str, note: str, footer: float) -> tuple[Sheet, Axes, float]:
    """A sheet with one large map, and how far down its footer starts."""
    cells, layout = subject.cells, subject.model.layout
    height = min(MAP_WIDTH * cells.tallness, TALLEST_MAP)
    below = height + (0.65 if cells.axes else 0.3)
    sheet = Sheet(title, note, below + footer)
    axes = sheet.place(MAP_LEFT, 0, MAP_WIDTH, height)
    axes.set(xticks=[], yticks=[])
    joined = isinstance(layout, Lattice) and layout.closed
    for axis, name, places in zip((axes.xaxis, axes.yaxis), cells.axes, cells.centres.T, strict=False):
        ticks = whole_numbers(8).tick_values(places.min() - 0.1, places.max() + 0.1)
        axis.set_ticks(ticks[(ticks >= places.min()) & (ticks <= places.max())])
        axis.set_label_text(name + " (wraps around)" * joined, color=MUTED)
    if is_line(layout) and not cells.axes:
        axes.text(
            0, 0, f"{layout.units:,} units,\nclockwise from the top", ha="center", va="center", color=MUTED
        )
    return sheet, axes, below


def _paint(axes: Axes, cells: Cells, colours: np.ndarray, maps: int = 1) -> None:
    (left, top), (right, bottom) = cells.bounds
    axes.set(label="cells", xlim=(left, right), ylim=(bottom, top), aspect=cells.aspect, frame_on=False)
    axes.apply_aspect()
    axes.tick_params(length=0)
    many = len(colours) * maps > MOST_SHAPES
    if cells.links is not None:
        links = LineCollection(list(cells.links), colors=MUTED, linewidths=0.6, zorder=1, rasterized=many)
        axes.add_collection(links)
    # Where cells are small, an outline in their own colour closes the seams between them.
    roomy = np.ptp(axes.transData.transform(cells.corners[0]), axis=0).min() > 15
    outline = MUTED if cells.links is not None else "white" if roomy else colours
    shapes = PolyCollection(cells.corners, facecolors=colours, edgecolors=outline, linewidths=0.4)  # type: ignore[arg-type]
    shapes.set(zorder=2, clip_on=False, rasterized=many)
    axes.add_collection(shapes, autolim=False)


def _scale(values: np.ndarray, colours: str) -> ScalarMappable:
    """Values that differ only by rounding get one colour."""
    low, high = values.min(), values.max()
    if not spread(values):
        values, low, high = np.full_like(values, low), low - abs(low) / 2, (low + abs(low) / 2) or 1
    scale = ScalarMappable(Normalize(low, high), colours)
    scale.set_array(values)
    return scale


def _colours(scale: ScalarMappable) -> np.ndarray:
    return scale.to_rgba(np.ma.asarray(scale.get_array()))


def _colour_bar(axes: Axes, scale: ScalarMappable, ticks: int) -> Colorbar:
    bar = Colorbar(axes, scale, orientation="horizontal", ticks=MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axes.spines["outline"].set_visible(False)
    return bar
