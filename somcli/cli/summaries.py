"""A model in a few lines, for `train`, `import` and `inspect`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from somcli.cli.terminal import fact_lines, print_json

if TYPE_CHECKING:
    from somcli.model import Model

NAMES_SHOWN = 40


def show_saved(model: "Model", path: Path, json: bool, quiet: bool) -> None:
    if json:
        print_json({"model": str(path), **_summary(model)})
    elif not quiet:
        print(*training_lines(model, path), sep="\n", file=sys.stderr)


def _summary(model: "Model") -> dict[str, Any]:
    config = model.config
    shape: dict[str, Any] = {"algorithm": config.algorithm, "size": config.size, "topology": config.topology}
    if model.graph:
        shape["topology"] = None
    return {**shape, "units": len(model.weights), "columns": model.columns, **model.record}


def training_lines(model: "Model", path: Path) -> list[str]:
    config, record = model.config, model.record
    in_epochs = config.algorithm == "batch" or config.t_max is None
    length = f", {config.epochs} epochs" if in_epochs else f", {config.t_max:,} steps"
    left_out = [f"{name} ({reason})" for name, reason in dict(record.get("left_out") or {}).items()]
    facts = {
        "model": path,
        "map": model.shape_in_words + (f", {config.algorithm}{length}" if "rows" in record else ""),
        "rows": record.get("rows"),
        "rows_skipped": record.get("rows_skipped") or None,
        "missing_values": record.get("missing_values") or None,
        "columns_used": f"{len(model.columns):,}: {_listing(list(model.columns))}",
        "columns_left_out": _listing(left_out) or "none",
        "device": record.get("device"),
        "time": f"{record['seconds']:.2f} s" if isinstance(record.get("seconds"), float) else None,
        "quantization_error": record.get("quantization_error"),
        "topographic_error": record.get("topographic_error"),
        **_variant_facts(record.get("variant")),
    }
    return fact_lines({key: value for key, value in facts.items() if value is not None})


def _variant_facts(facts: Any) -> dict[str, Any]:
    """A list, such as rsom's rules, gets a line for each item."""
    lines: dict[str, Any] = {}
    for key, value in facts.items() if isinstance(facts, dict) else ():
        if isinstance(value, list):
            lines |= {f"{key} {at}": item for at, item in enumerate(value)}
        else:
            lines[key] = value
    return lines


def _listing(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more (see --json)" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
