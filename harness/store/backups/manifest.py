"""The file that makes a folder a backup: it is written last, and has the checksum of every other."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.files import make_private, storing
from harness.store.graph import FORMAT

NAME = "harness-backup.json"

_UNFINISHED = "harness-backup.unfinished"  # it becomes the manifest
_PARTS = ("graph", "users")
_FILE = re.compile(r"graph/\w[\w.-]*|users/(?!\.\./)[^/\\]+/(?:MEMORY|USER)\.md")


@dataclass(frozen=True)
class Backup:
    folder: str
    at: datetime  # when it was made
    size: int  # in bytes


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Around filling `folder` and sealing it. What a failure leaves goes, and so does what a crash left."""
    with storing(folder / NAME):
        if (folder / _UNFINISHED).exists():
            _clear(folder)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder for the backup.")
        make_private(folder)
    try:
        with storing(folder):
            (folder / _UNFINISHED).touch(mode=0o600)
            yield
    except BaseException:
        with suppress(OSError):
            _clear(folder)
        raise


def seal(folder: Path, at: datetime) -> Backup:
    """All else is on the disk before the manifest has its name."""
    paths = sorted(path for part in _PARTS for path in (folder / part).rglob("*"))
    files = {path.relative_to(folder).as_posix(): _digest(path) for path in paths if path.is_file()}
    manifest = {"format": FORMAT, "at": at.isoformat(), "files": files}
    (folder / _UNFINISHED).write_text(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1))
    for path in (*paths, *folder.iterdir()):
        path.chmod(0o700 if path.is_dir() else 0o600)
        _sync(path)
    (folder / _UNFINISHED).replace(folder / NAME)
    _sync(folder)
    return _described(folder, manifest)


def verify(folder: Path) -> tuple[Backup, list[str]]:
    """The backup and the names of its files, if each is as it was written."""
    try:
        manifest = _read(folder)
        for name, digest in manifest["files"].items():
            if not (folder / name).is_file():
                raise _damaged(folder, f"{name} is missing")
            if _digest(folder / name) != digest:
                raise _damaged(folder, f"{name} has changed")
        return _described(folder, manifest), list(manifest["files"])
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None


def _read(folder: Path) -> dict[str, Any]:
    if (folder / _UNFINISHED).exists():
        raise InputError(f"The backup in {folder} was never finished. Use another.")
    if not (folder / NAME).is_file():
        why = f"it has no {NAME}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a backup: {why}. Name a folder that `harness backup` made.")
    try:
        manifest: dict[str, Any] = json.loads((folder / NAME).read_bytes())
        newer = manifest["format"] > FORMAT
    except (ValueError, LookupError, TypeError, RecursionError):
        raise _damaged(folder, f"{NAME} is not a manifest") from None
    if newer:
        raise InputError(
            f"The backup in {folder} has format {manifest['format']}, and this harness reads format "
            f"{FORMAT}. Upgrade harness."
        )
    if manifest.pop("checksum", "") != _checksum(manifest) or not all(
        map(_FILE.fullmatch, manifest["files"])
    ):
        raise _damaged(folder, f"{NAME} has changed")
    return manifest


def _described(folder: Path, manifest: dict[str, Any]) -> Backup:
    size = sum((folder / name).stat().st_size for name in manifest["files"])
    return Backup(str(folder), datetime.fromisoformat(manifest["at"]), size)


def _damaged(folder: Path, how: str) -> InputError:
    return InputError(f"The backup in {folder} is damaged: {how}. Use another.")


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _clear(folder: Path) -> None:
    for part in _PARTS:
        shutil.rmtree(folder / part, ignore_errors=True)
    (folder / _UNFINISHED).unlink()
