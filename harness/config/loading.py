"""Finding the config file, reading it, and checking what spans several keys."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlsplit

import platformdirs

from harness.config import trust
from harness.config.parsing import parse
from harness.config.presets import PRESETS
from harness.config.schema import Config, Memory, Section
from harness.errors import ConfigError
from harness.files import as_path, read_toml

FILE_NAME = "config.toml"


def user_file() -> Path:
    return platformdirs.user_config_path("harness") / FILE_NAME


def load(path: str | os.PathLike[str] | None = None, settings: Mapping[str, Any] | None = None) -> Config:
    """Read `path`, else ./config.toml, else the user's file, else the defaults.

    `settings` has the file's shape and wins over it. Naming a file approves it (see `trust`).
    """
    found = (file for file in (Path(FILE_NAME), user_file()) if file.is_file())
    file = as_path(path).expanduser() if path is not None else next(found, None)
    if file is None:
        return _parsed(settings or {}, Path.cwd())
    file = file.absolute()
    tables = _merge({"memory": {"root": "data"}}, read_toml(file))
    try:
        written = replace(_parsed(tables, file.parent), source=file)
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from None
    if path is not None:
        trust.approve(written)
    elif file != user_file():
        trust.require(written)
    if not settings:
        return written
    return replace(_parsed(_merge(tables, settings), file.parent), source=file)


def _parsed(tables: Mapping[str, Any], folder: Path) -> Config:
    preset = PRESETS.get(parse(tables, folder).memory.preset, {})
    return _checked(parse(_merge({"memory": preset}, tables), folder))


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _checked(config: Config) -> Config:
    order = config.prompt.order
    if sorted(order) != sorted(get_args(Section)) or (order[0], order[-1]) != (
        "fixed_system",
        "current_user",
    ):
        raise ConfigError(
            "prompt.order must name each of the four sections once, "
            "with fixed_system at the head and current_user at the tail."
        )
    _check_url("provider.base_url", config.provider.base_url)
    for key in ("anthropic_url", "openai_url"):
        if url := getattr(config.proxy, key):
            _check_url(f"proxy.{key}", url)
    if not config.provider.default_model.strip():
        raise ConfigError("provider.default_model is empty. Name a model, such as claude-sonnet-5-5.")
    if "://" in config.models.embedding:
        _check_url("models.embedding", config.models.embedding)
    for name in config.key_variables:
        if name and not name.isidentifier():  # not echoed: it is probably the key itself
            raise ConfigError(
                "api_key_env, like each setting that ends in _env, names a variable, not the key."
            )
    names = config.context.summary_field, config.context.iri_field, "points", "entities", ""
    if len(set(names)) < len(names):
        raise ConfigError("context.summary_field and context.iri_field must be two names of their own.")
    for pattern in config.memory.privacy.patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ConfigError(
                f"memory.privacy.patterns has {pattern!r}, which is no pattern: {error}."
            ) from None
    _check_stores(config.memory)
    return config


def _check_stores(memory: Memory) -> None:
    for key in ("l0_graph_endpoint", "graph_update_endpoint"):
        if url := getattr(memory, key):
            _check_url(f"memory.{key}", url, secret="graph_credentials_env")
    if memory.redis_url:
        _check_url("memory.redis_url", memory.redis_url, "redis://localhost:6379", "redis_password_env")
        if not re.fullmatch(r"/?[0-9]*/?", urlsplit(memory.redis_url).path):  # or it would be taken for 0
            raise ConfigError("The path of memory.redis_url must be the number of a database, such as /0.")
    for key in ("graph_update_endpoint", "redis_url"):
        if getattr(memory, key) and not memory.l0_graph_endpoint:
            raise ConfigError(f"memory.{key} is for a graph server. Set memory.l0_graph_endpoint too.")


def _check_url(key: str, url: str, like: str = "http://localhost:8080", secret: str = "api_key_env") -> None:
    scheme = like.partition(":")[0]
    try:
        parts = urlsplit(url)
        usable = parts.scheme in (scheme, f"{scheme}s") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        shown = "not usable" if "@" in url else repr(url)  # it may hold a password
        raise ConfigError(f"{key} is {shown}, but must be a URL such as {like}.")
    named = parts.password if scheme == "redis" else parts.username  # Redis has its user's name there
    if named is not None or parts.query or parts.fragment or "\\" in url:
        raise ConfigError(f"{key} takes a host and a path, with no credentials or query. Use {secret}.")
