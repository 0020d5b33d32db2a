"""Reading a campaign from a file or a mapping, with errors that point at the line."""

import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from terracal.campaign.settings import Campaign
from terracal.errors import InputError, suggestion
from terracal.space import OptionError

Key = tuple[str | int, ...]

_MOST_BYTES, _MOST_VALUES, _DEEPEST = 2_000_000, 200_000, 20
# YAML would read the id 007 as 7, and the column 1.10 as 1.1.
_KEPT_AS_TYPED = {
    *(("data", name) for name in ("id", "targets", "classes", "features", "group", "exclude")),
    *(("data", name) for name in ("covariates", "categories", "where", "weights")),
    *(("data", "time"), ("data", "coordinates"), ("assessment", "column"), ("assessment", "test")),
}
_YAML_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "escape": "put a Windows path in 'single quotes'",
}


@dataclass(frozen=True)
class Source:
    """Where a campaign's settings were written."""

    name: str = "campaign"
    lines: dict[Key, int] = field(default_factory=dict)

    def error(self, key: Key, message: str) -> InputError:
        known = next((key[:n] for n in range(len(key), 0, -1) if key[:n] in self.lines), None)
        line = f", line {self.lines[known]}" if known else ""
        setting = ".".join(part for part in key if isinstance(part, str))
        return InputError(f"{self.name}{line}: {setting + ': ' if setting else ''}{message}")

    @contextmanager
    def at(self, *key: str | int) -> Iterator[None]:
        """Within the block, an error names this setting and its line."""
        try:
            yield
        except OptionError as error:
            raise self.error((*key, error.option), str(error)) from None
        except InputError as error:
            raise self.error(key, str(error)) from None


def _note_lines(node: Node, key: Key, lines: dict[Key, int]) -> None:
    if len(key) > _DEEPEST or len(lines) > _MOST_VALUES:
        raise InputError(f"over {_DEEPEST} levels deep or {_MOST_VALUES:,} values long")
    if isinstance(node, MappingNode):
        for name, value in node.value:
            lines[*key, str(name.value)] = name.start_mark.line + 1
            _note_lines(value, (*key, str(name.value)), lines)
    elif isinstance(node, SequenceNode):
        for at, value in enumerate(node.value):
            lines[*key, at] = value.start_mark.line + 1
            if isinstance(value, ScalarNode):  # so that `models: [pls]` is found as `models.pls`
                lines[*key, value.value] = lines[*key, at]
            _note_lines(value, (*key, at), lines)
    elif key[:2] in _KEPT_AS_TYPED and not str(node.tag).endswith(":null"):
        node.tag = "tag:yaml.org,2002:str"


def _read_yaml(path: Path) -> tuple[Any, Source]:
    if not path.is_file():
        raise InputError(f"There is no campaign file {path}.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over {_MOST_BYTES:,} bytes, too large for a campaign file.")
    yaml, source = YAML(typ="safe", pure=True), Source(str(path))
    try:
        if (root := yaml.compose(path.read_bytes())) is None:
            return {}, source
        _note_lines(root, (), source.lines)
        return yaml.constructor.construct_document(root), source
    except MarkedYAMLError as error:
        problem = re.sub(r" \(original value.*", "", str(error.problem), flags=re.S)
        hint = "".join(f"; {text}" for sign, text in _YAML_HINTS.items() if sign in problem)
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {problem}{hint}") from None
    except YAMLError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def _known_keys(section: Key) -> list[str]:
    model: Any = Campaign
    for name in section:
        if name in model.model_fields:  # the others name a member of a union
            model = model.model_fields[name].annotation
            model = next(iter(get_args(model)), model)
    return list(model.model_fields) if issubclass(model, BaseModel) else []


def _explain(error: ValidationError, source: Source) -> InputError:
    # A misspelt key also leaves the right one missing; the misspelling is the thing to report.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = tuple(part for part in first["loc"] if "[" not in str(part))
    if first["type"] == "extra_forbidden" and not key[1:] and key[0] in _known_keys(("data",)):
        message = "this belongs under `data:`; indent it there"
    elif first["type"] == "extra_forbidden":
        message = f"unknown setting. {suggestion(str(key[-1]), _known_keys(key[:-1]))}"
    elif first["type"] == "literal_error":
        known = re.findall(r"'([^']*)'", first["ctx"]["expected"])
        message = f"unknown value '{first['input']}'. {suggestion(str(first['input']), known)}"
    elif first["type"] == "missing":
        message = "this is required"
    elif first["type"] in ("model_type", "dict_type"):
        message = "expected settings such as 'name: value', with a space after the colon"
    else:
        message = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if not isinstance(first["input"], dict):
            message += f" (found {str(first['input'])[:60]})"
    return source.error(key, message)


def load_campaign(
    campaign: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> tuple[Campaign, Source]:
    """Validate a campaign. `overrides` replace settings; those under `data` one by one.

    Paths in a file are relative to that file; all others to the working directory.
    """
    if isinstance(campaign, Mapping):
        stated, source, folder = copy.deepcopy(dict(campaign)), Source(), Path()
    else:
        stated, source = _read_yaml(Path(campaign))
        folder = Path(campaign).parent
    if isinstance(stated, dict) and isinstance(data := stated.get("data", {}), dict):
        for name in ("path", "labels", "sensor"):
            if isinstance(data.get(name), str | Path):
                data[name] = folder / Path(data[name]).expanduser()
        if isinstance(rasters := data.get("rasters"), str | Path | list | tuple):
            data["rasters"] = [
                folder / Path(each).expanduser() if isinstance(each, str | Path) else each
                for each in ([rasters] if isinstance(rasters, str | Path) else rasters)
            ]
        if overrides:
            stated |= dict(overrides) | {"data": data | overrides.get("data", {})}
    try:
        return Campaign.model_validate(stated), source
    except ValidationError as error:
        raise _explain(error, source) from None
