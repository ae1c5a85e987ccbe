"""Reading the text files that users write, and finding the ones that ship with the package."""

from pathlib import Path
from typing import Any

import tomli

from harness.errors import ConfigError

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


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None
