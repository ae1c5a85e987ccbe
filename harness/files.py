"""Reading and writing the text files that users see, and finding the ones that ship with the package."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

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


def replace_file(path: Path, data: bytes, *, derived: bool = False) -> None:
    """A crash leaves the old content or the new. So does a power cut, unless it is `derived`."""
    with storing(path), replacing(path, path.resolve().with_suffix(".new"), synced=not derived) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, draft: Path, *, synced: bool = True) -> Iterator[IO[bytes]]:
    """A private file, which takes the place of `path` only once it is whole."""
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            if synced:
                file.flush()
                os.fsync(file)
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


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
