"""Settings from a YAML file, and from `--set key=value`."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from somcli.errors import ConfigError
from somcli.limits import MAX_YAML_BYTES, MAX_YAML_DEPTH, MAX_YAML_VALUES
from somcli.settings import Settings

SWITCHES = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def read_settings(path: Path) -> Settings:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_YAML_BYTES:
        raise ConfigError(f"{path} is past the limit of {MAX_YAML_BYTES:,} bytes for a configuration file")
    document = _Document(content, str(path))
    if not isinstance(document.value, dict | None):
        raise ConfigError(f"{path} should hold `key: value` lines, such as `size: 20x20`")
    return Settings(document.value or {}, document.origins)


def parse_assignment(assignment: str) -> Settings:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise ConfigError(f"--set {assignment!r} should be KEY=VALUE, such as delta.end=0.8")
    value = _Document(text, f"--set {key}", key).value
    for name in reversed(key.strip().split(".", 1)):  # a column's name may hold dots
        value = {name: value}
    return Settings(value)


class _Document:
    """YAML as lists, mappings and text, with each key's line.

    Scalars stay text for the schema to convert, since YAML would read the column `007` as 7.
    """

    def __init__(self, content: bytes | str, name: str, key: str = "") -> None:
        self.name = name
        self.origins: dict[str, str] = {}
        self.budget = MAX_YAML_VALUES  # aliases multiply
        try:
            self._check_nesting(content)
            root = yaml.compose(content, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            odd_blanks = re.search(rb"\t|\xc2\xa0", os.fsencode(content))
            hint = "; use plain spaces, not tabs or no-break spaces" if odd_blanks else ""
            raise self._error(error.problem_mark, f"not valid YAML: {error.problem}{hint}") from None
        except yaml.YAMLError:
            raise ConfigError(f"{name} is not YAML text; save it as UTF-8") from None
        self.value: Any = self._convert(root, key, depth=0) if root else None

    def _check_nesting(self, content: bytes | str) -> None:
        """Composing recurses, so look at the flat events first."""
        depth = 0
        for event in yaml.parse(content, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self._check_limits(event.start_mark, depth)

    def _check_limits(self, mark: Any, depth: int) -> None:
        if depth > MAX_YAML_DEPTH:
            raise self._error(mark, f"nested past the limit of {MAX_YAML_DEPTH} levels")
        if self.budget < 0:
            raise self._error(mark, f"past the limit of {MAX_YAML_VALUES:,} values")

    def _convert(self, node: yaml.Node, key: str, depth: int) -> Any:
        self.budget -= 1
        self._check_limits(node.start_mark, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, key, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            if node.tag.endswith(":null"):
                return None
            return SWITCHES.get(node.value.lower(), node.value) if key == "wrap" else node.value
        mapping: dict[str, Any] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise self._error(name.start_mark, "a key must be a plain name")
            if name.value in mapping:
                raise self._error(name.start_mark, f"{name.value!r} is set twice; remove one")
            inner = f"{key}.{name.value}" if key else name.value
            self.origins[inner] = self._place(name.start_mark)
            mapping[name.value] = self._convert(value, inner, depth + 1)
        return mapping

    def _place(self, mark: Any) -> str:
        return f"{self.name}, line {mark.line + 1}"

    def _error(self, mark: Any, reason: str) -> ConfigError:
        return ConfigError(f"{self._place(mark)}: {reason}")
