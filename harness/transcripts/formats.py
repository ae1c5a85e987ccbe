"""Which reader a file goes to. JSON is told apart by the shape of its first value, and RDF by its name."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from harness.transcripts import archive, chatgpt, claude_code, files, linked_data, lists
from harness.transcripts.archive import Record
from harness.transcripts.conversation import Conversation

_JSON = (".json", ".jsonl", ".ndjson")


def under(folder: Path) -> list[Path]:
    found = (file for file in folder.rglob("*") if file.is_file())
    return sorted(f for f in found if not any(part[0] == "." for part in f.relative_to(folder).parts))


def read(path: Path, *, named: bool) -> Iterator[Conversation | Record]:
    """A file that was not `named`, and only lies in a folder, may be something else, and is passed over."""
    if files.suffix(path) in linked_data.FORMATS:
        return linked_data.read(path)
    items = files.items(path)
    first = list(islice(items, 1)) if named or files.suffix(path) in _JSON else []
    for reader in (archive, chatgpt, claude_code, lists):
        if (first and reader.fits(first[0][1])) or (named and reader is lists):
            parts: Iterator[Conversation | Record] = reader.read(chain(first, items))
            return parts
    return iter([Conversation(skipped=Counter({"files of no known format": 1}))])
