"""From TOML's tables to the schema's dataclasses, naming any key or value that does not belong."""

import difflib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from urllib.parse import urlsplit

from harness.config.schema import PROVIDERS, Config, Provider
from harness.errors import ConfigError

_NAMES = {int: "a whole number", float: "a number", str: "a string", bool: "true or false", Path: "a path"}


def parse(tables: Mapping[str, Any], folder: Path) -> Config:
    """Relative paths start at `folder`."""
    config: Config = _convert(tables, Config, "", folder)
    config = replace(config, provider=_provider(config.provider.protocol, tables.get("provider", {})))
    return replace(
        config, models=replace(config.models, embedding=_embedding(config.models.embedding, folder))
    )


def _provider(protocol: str, written: Mapping[str, Any]) -> Provider:
    """Defaults follow the protocol, but a provider's own host gets its own key in either protocol."""
    provider = replace(PROVIDERS[protocol], **written)
    with suppress(ValueError):  # a malformed URL is reported later
        for known in PROVIDERS.values():
            if urlsplit(known.base_url).hostname == urlsplit(provider.base_url).hostname:
                return replace(provider, api_key_env=written.get("api_key_env", known.api_key_env))
    return provider


def _embedding(name: str, folder: Path) -> str:
    if name.lower() in ("none", ""):
        return "none"
    is_folder = name.startswith((".", "~")) or ("://" not in name and (folder / name).is_dir())
    return str((folder / Path(name).expanduser()).resolve()) if is_folder else name


def _convert(value: Any, kind: Any, key: str, folder: Path) -> Any:
    if is_dataclass(kind) and isinstance(value, Mapping):
        return _table(value, kind, key, folder)
    if get_origin(kind) is tuple and isinstance(value, list | tuple):
        return tuple(_convert(item, get_args(kind)[0], key, folder) for item in value)
    for option in _options(kind):
        if option is Path and isinstance(value, str | Path):
            return (folder / Path(value).expanduser()).resolve()
        if _accepts(option, value):
            return value
    words = [word for option in _options(kind) if get_origin(option) is Literal for word in get_args(option)]
    expected = " or ".join(map(_describe, _options(kind)))
    raise ConfigError(f"{key} is {value!r:.80}, but must be {expected}.{_suggest(str(value), words)}")


def _table(table: Mapping[str, Any], kind: Any, key: str, folder: Path) -> Any:
    known, prefix = _settings(kind), key and f"{key}."
    for name in table:
        if name not in known:
            everywhere = list(_keys(Config))
            misplaced = [full for full in everywhere if full.endswith(f".{name}")]
            near = [prefix + close for close in difflib.get_close_matches(name.lower(), known)]
            hint = _suggest(prefix + name, misplaced or near[:1] or everywhere, cutoff=0)
            raise ConfigError(f"{prefix}{name} is not a setting.{hint}")
    return kind(**{name: _convert(item, known[name], prefix + name, folder) for name, item in table.items()})


def _settings(kind: Any) -> dict[str, Any]:
    return {field.name: field.type for field in fields(kind) if field.metadata.get("setting", True)}


def _keys(kind: Any, prefix: str = "") -> Iterator[str]:
    for name, inner in _settings(kind).items():
        yield prefix + name
        if is_dataclass(inner):
            yield from _keys(inner, f"{prefix}{name}.")


def _options(kind: Any) -> list[Any]:
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    return [option for option in options if option is not NoneType]


def _accepts(kind: Any, value: Any) -> bool:
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind) is Annotated:
        number, least, *most = get_args(kind)
        return type(value) in (int, number) and least <= value <= min([*most, sys.maxsize])
    return type(value) is kind


def _describe(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return " or ".join(f'"{word}"' for word in get_args(kind))
    if get_origin(kind) is Annotated:
        number, least, *most = get_args(kind)
        return f"{_NAMES[number]} " + (f"from {least} to {most[0]}" if most else f"of at least {least}")
    return _NAMES.get(kind, "a table" if is_dataclass(kind) else "a list")


def _suggest(typed: str, choices: list[str], cutoff: float = 0.5) -> str:
    nearest = difflib.get_close_matches(typed.lower(), choices, n=1, cutoff=cutoff)
    return f" Did you mean {nearest[0]}?" if nearest else ""
