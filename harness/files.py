"""Reading and writing the text files that users see, and finding the ones that ship with the package."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomli

from harness.errors import ConfigError, InputError, StoreError

_PACKAGE = Path(__file__).parent


def packaged(name: str) -> Path:
    """`prompts/` and `config.toml` are inside the package in a wheel, and beside it in a checkout."""
    return (_PACKAGE if (_PACKAGE / name).exists() else _PACKAGE.parent) / name


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def make_private(folder: Path) -> None:
    """A folder of our own, which only its user can enter, and so read what is in it."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.chmod(0o700)


@contextmanager
def storing(path: Path) -> Iterator[None]:
    """Around a write to `path`, whose folders are made, private to their user."""
    try:
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir(mode=0o700, exist_ok=True)
        yield
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from None


def replace_file(path: Path, data: bytes) -> None:
    """A crash leaves the old content or the new."""
    with storing(path):
        draft = path.resolve().with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_bytes(data)
        draft.replace(path.resolve())


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None


def as_path(name: object) -> Path:
    with suppress(UnicodeError):
        if isinstance(name, str | os.PathLike) and b"\0" not in os.fsencode(name):
            return Path(name)
    raise InputError(f"{name!r:.80} cannot be the name of a file.")
