"""What is settled before any row is read: the model to continue from, and the columns to use."""

from dataclasses import dataclass, field, replace

from somcli.config import BUILT_IN_INITS, OWN_INIT, Config
from somcli.errors import ConfigError, DataError, did_you_mean, log
from somcli.formats.array_table import ArrayTable
from somcli.formats.model_file import load_model
from somcli.formats.tables import Table, choose_features
from somcli.model import Model
from somcli.settings import Settings
from somcli.training.algorithms import NAMES, algorithm

# When continuing: keys that the saved weights depend on, and keys that merely carry over.
FIXED = ("size", "columns", "scale", "log", "asinh", "column_weights", "dimension")
CARRIED = ("topology", "wrap", "lattice_distance", "metric", "na")
OF_ONE_RUN = ("max_units", "ramp", "prune_every", "rehearsal")  # variant keys that never carry over

SAFE_INHIBITION = 0.03


@dataclass(frozen=True)
class Brief:
    config: Config
    earlier: Model | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # column -> reason


def make_brief(settings: Settings) -> Brief:
    settings = settings.given()
    start = replace(settings, values={"init": settings.values.get("init")}).validate()
    if start.continues:
        brief = _continuing(settings, _load(start.init))
    else:
        brief = Brief(_defaults(settings.validate()).then(settings).validate())
    _check(brief.config)
    return brief


def _defaults(config: Config) -> Settings:
    defaults = {**algorithm(config.algorithm).defaults, "algorithm": config.algorithm}
    return Settings(defaults if config.continues else defaults | {"rehearsal": None})


def _load(init: str) -> Model:
    try:
        return load_model(init)
    except DataError as error:
        if "." in init or "/" in init:
            raise
        hint = did_you_mean(init, BUILT_IN_INITS)
        raise ConfigError(f"init must be pca, sample, random or a model file, not {init!r}{hint}") from error


def _continuing(settings: Settings, earlier: Model) -> Brief:
    """A variant's model goes on as that variant, with its parameters, unless the settings say otherwise."""
    was = earlier.config
    config = Settings({"algorithm": was.algorithm} if was.is_variant else {}).then(settings).validate()
    rule = algorithm(config.algorithm)
    fits = was.algorithm in rule.continues if rule.continues else earlier.graph is None
    if not fits:
        raise ConfigError(
            f"{config.algorithm} cannot go on from {config.init}, which has the shape that {was.algorithm} "
            f"gave it; use algorithm {was.algorithm}, or start afresh"
        )
    own = [key for key in was.variant_keys() if key not in OF_ONE_RUN and config.algorithm == was.algorithm]
    saved = was.replace(columns=earlier.columns).to_dict()
    carried = Settings({key: saved.get(key) for key in (*FIXED, *CARRIED, *own)}).given()
    config = _defaults(config).then(carried).then(settings).validate()
    for key in FIXED:
        if config.to_dict().get(key) != saved.get(key):
            raise ConfigError(
                f"{config.init} has {key} {saved.get(key)}, which cannot change; leave {key} unset"
            )
    if config.max_units and config.max_units < len(earlier.weights):
        raise ConfigError(f"{config.init} has {len(earlier.weights):,} units already; raise max_units")
    return Brief(config.replace(na=tuple(dict.fromkeys(was.na + config.na))), earlier)


def _check(config: Config) -> None:
    """Refuse whatever the algorithm would have to ignore."""
    name, rule = config.algorithm, algorithm(config.algorithm)
    for key in config.variant_keys():
        if key not in rule.defaults:
            takers = ", ".join(other for other in NAMES if key in algorithm(other).defaults)
            raise ConfigError(f"{name} takes no {key}; leave it unset, or use algorithm {takers}")
    if config.rehearsal and not config.continues:
        raise ConfigError("rehearsal shows an earlier model's units again; name that model with --init")
    usual = _defaults(config).validate()
    if config.init == OWN_INIT != usual.init:
        raise ConfigError(f"{name} has no start of its own; set init to pca, sample, random or a model file")
    settled = ("init", *FIXED) if config.continues else ()
    for key, reason in rule.refuses.items():
        if key not in settled and getattr(config, key) != getattr(usual, key):
            also = f", and continue from a model with the default {key}" if settled and key in CARRIED else ""
            raise ConfigError(f"{name} {reason}; leave {key} unset{also}")
    rule.check(config)
    if config.neighborhood == "mexican_hat" and config.inhibition > SAFE_INHIBITION:
        log.warning("an inhibition above %g tends to leave units dead", SAFE_INHIBITION)


def with_columns(brief: Brief, table: Table) -> Brief:
    """The brief with its features chosen, and every column that it names spelled as the features are."""
    config = brief.config
    roles = {"the label": config.label, "the row weight": config.weight, "the sequence": config.sequence}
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
