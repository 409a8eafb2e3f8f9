"""What is settled before any row is read: the model to continue from, and the columns to use."""

from dataclasses import dataclass, field, replace

from somcli.config import BUILT_IN_INITS, Config
from somcli.errors import ConfigError, DataError, did_you_mean
from somcli.formats.array_table import ArrayTable
from somcli.formats.model_file import load_model
from somcli.formats.tables import Table, choose_features
from somcli.model import Model
from somcli.settings import Settings

# When continuing: keys that the saved weights depend on, and keys that merely carry over.
FIXED = ("size", "columns", "scale", "log", "asinh", "column_weights")
CARRIED = ("topology", "wrap", "lattice_distance", "metric", "na")


@dataclass(frozen=True)
class Brief:
    config: Config
    earlier: Model | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # column -> reason


def make_brief(settings: Settings) -> Brief:
    config = settings.validate()
    if not config.continues:
        return Brief(config)
    try:
        earlier = load_model(config.init)
    except DataError as error:
        if "." in config.init or "/" in config.init:
            raise
        hint = did_you_mean(config.init, BUILT_IN_INITS)
        raise ConfigError(
            f"init must be pca, sample, random or a model file, not {config.init!r}{hint}"
        ) from error

    saved = earlier.config.replace(columns=earlier.columns).to_dict()
    config = Settings({key: saved[key] for key in FIXED + CARRIED}).then(settings).validate()
    for key in FIXED:
        if config.to_dict()[key] != saved[key]:
            raise ConfigError(f"{config.init} has {key} {saved[key]}, which cannot change; leave {key} unset")
    return Brief(config, earlier)


def with_columns(brief: Brief, table: Table) -> Brief:
    """The brief with its features chosen, and every column that it names spelled as the features are."""
    config = brief.config
    roles = {"the label": config.label, "the row weight": config.weight}
    reserved = {table.find([name])[0]: role for role, name in roles.items() if name is not None}
    columns = config.columns
    if columns is None and isinstance(table, ArrayTable):
        taken = {*reserved, *table.find(config.exclude)}
        columns = tuple(name for name in table.names if name not in taken)
    selection = choose_features(table, columns=columns, exclude=config.exclude, reserved=reserved)
    if brief.earlier:
        if len(selection.features) != len(brief.earlier.columns):
            raise ConfigError(f"{config.init} needs all of its columns as features; exclude none of them")
        return replace(brief, left_out=selection.left_out)

    features = set(selection.features)

    def feature(name: str, key: str) -> str:
        (own,) = table.find([name])
        if own not in features:
            raise ConfigError(
                f"{key} names {own!r}, which is not a feature ({selection.left_out[own]}); see --columns"
            )
        return own

    config = config.replace(
        columns=tuple(selection.features),
        log=tuple(feature(name, "log") for name in config.log),
        asinh={feature(name, "asinh"): cofactor for name, cofactor in config.asinh.items()},
        column_weights={
            feature(name, "column_weights"): value for name, value in config.column_weights.items()
        },
    )
    if both := set(config.log) & set(config.asinh):
        raise ConfigError(f"column {min(both)!r} is under both log and asinh; choose one")
    return Brief(config, None, selection.left_out)
