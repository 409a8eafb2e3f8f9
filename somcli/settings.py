"""Settings as the user gave them, layer on layer, and their validation into a `Config`."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from msgspec import inspect

from somcli.config import Config, expand_shorthand
from somcli.errors import ConfigError, did_you_mean


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Any] = field(default_factory=dict)
    origins: Mapping[str, str] = field(default_factory=dict)  # dotted key -> "run.yaml, line 3"

    def then(self, later: "Settings") -> "Settings":
        """These settings, overridden key by key by later ones."""
        overridden = {key for key, _ in _walk(later.values)}
        origins = {key: origin for key, origin in self.origins.items() if key not in overridden}
        return Settings(_merge(self.values, later.values), {**origins, **later.origins})

    def given(self) -> "Settings":
        """Without the keys that are None, which ask for a default and so must not hide one."""
        return Settings(_plain(self.values), self.origins)

    def validate(self) -> Config:
        try:
            return msgspec.convert(expand_shorthand(_plain(self.values)), Config, strict=False)
        except msgspec.ValidationError as error:
            raise ConfigError(self._explain(str(error))) from None

    def _explain(self, complaint: str) -> str:
        reason, _, path = complaint.partition(" - at `")
        key = re.sub(r"\[.*", "", path.rpartition("$")[2].strip(".`"))
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", reason, re.DOTALL):
            known = [field.name for field in _describe(key).fields]
            key = f"{key}.{unknown[1]}".removeprefix(".")
            reason = f"unknown key {key!r}" + (did_you_mean(unknown[1], known) or f"; use {', '.join(known)}")
        elif key and isinstance(kind := _describe(key), inspect.LiteralType):
            reason = f"{key} must be one of {', '.join(map(str, kind.values))}"
            reason += f", not {dict(_walk(self.values))[key]!r}"
        elif key and isinstance(kind, inspect.StructType) and reason.startswith("Expected `object`"):
            reason = f"{key} is a schedule; give {key}.start and {key}.end, or {{start: 2, end: 1}}"
        elif key:
            reason = f"{key}: {reason[0].lower()}{reason[1:]}".replace("`", "").replace(" | null", "")
            reason = reason.replace("got str", f"got {dict(_walk(self.values)).get(key)!r}")
        return f"{self.origins[key]}: {reason}" if key in self.origins else reason


def _describe(key: str) -> Any:
    kind: Any = inspect.type_info(Config)
    for name in filter(None, key.split(".")):
        kind = next(field.type for field in kind.fields if field.name == name)
    return kind.types[0] if isinstance(kind, inspect.UnionType) else kind


def _walk(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield f"{prefix}{key}", value
        if isinstance(value, Mapping):
            yield from _walk(value, f"{prefix}{key}.")


def _merge(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, Mapping) and isinstance(later, Mapping):
        return {**earlier, **{key: _merge(earlier.get(key), value) for key, value in later.items()}}
    return later


def _plain(value: Any) -> Any:
    """Python callers pass paths, NumPy numbers and pandas indexes where YAML has text, numbers and lists."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return np.asarray(value).tolist() if hasattr(value, "tolist") else value
