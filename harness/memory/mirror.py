"""On a graph server, the pinned files are kept in the graph, and each folder's are working copies."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.config.schema import Memory
from harness.errors import ConfigError, StoreError
from harness.files import read_text, replace_file
from harness.memory.pinned import Pinned, folder
from harness.store.notebook import Notebook
from harness.text.masking import Masker

_BASE = ".synced.json"  # the user's name, the store's id, and the files as they last were in both places


def synchronise(notebook: Notebook, settings: Memory, masker: Masker, store: str) -> None:
    """`store` is the id of the graph."""
    if not (settings.l0_graph_endpoint and notebook.user):
        return
    path = folder(settings, notebook.user) / _BASE
    with notebook.tenant:
        synced = _synced(path) if path.exists() else {}
        # That a new store lacks the lines which another had does not mean that they were removed.
        base = synced["files"] if synced.get("store") == store else dict.fromkeys(notebook.files, "")
        merged = {}
        for file in Pinned.of(settings, notebook.user).files:
            name = file.path.name
            try:
                ours = masker.text(file.read())
            except ConfigError:
                # The next prompt tells of that. Meanwhile only removals count, for erasure's sake.
                legible = masker.text(file.path.read_text(encoding="utf-8-sig", errors="ignore"))
                ours = "\n".join(line for line in base[name].splitlines() if line in legible)
                merged[name] = _merged(base[name], ours, notebook.files[name])
                continue
            merged[name] = _merged(base[name], ours, notebook.files[name])
            if merged[name] != ours:
                replace_file(file.path, f"{merged[name]}\n".encode())
        if merged != notebook.files:
            notebook.write([], merged)
        if merged != base or (notebook.stored and synced.get("store") != store):
            synced = {"user": notebook.user, "store": store, "files": merged}
            replace_file(path, json.dumps(synced).encode())


def copies(settings: Memory) -> Iterator[tuple[str, Path]]:
    """The users who have working copies here, each with their folder."""
    bases = (settings.root / "users").glob(f"*/{_BASE}")
    return ((_synced(path)["user"], path.parent) for path in bases)


def _synced(path: Path) -> dict[str, Any]:
    """Without it, a line that was erased elsewhere could not be told from one that was added here."""
    with suppress(ValueError):
        match json.loads(read_text(path)):
            case {"user": str(), "files": dict()} as synced:
                return dict(synced)
    raise StoreError(f"{path} is damaged. Move the folder out of the store, and the graph fills a new one.")


def _merged(base: str, ours: str, theirs: str) -> str:
    """If both have changed, the lines that were added and removed here are added and removed there."""
    if base in (ours, theirs):
        return theirs if ours == base else ours
    before, here, there = (text.splitlines() for text in (base, ours, theirs))
    kept = [line for line in there if line in here or line not in before]
    return "\n".join(kept + [line for line in here if line not in before and line not in there])
