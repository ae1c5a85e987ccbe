"""Images and documents: from files to blocks, and what a provider counts for them."""

import base64
import io
import math
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from harness.errors import InputError
from harness.messages import Block, check_block, listed, mend, text_document, to_json
from harness.plain_json import plain

Attachment = str | os.PathLike[str] | bytes | Block

MAX_BYTES = 10_000_000  # as base64 it still fits a message
MAX_ATTACHMENTS, MAX_ATTACHED = 1000, 100_000_000  # of one message: how many, and their characters as JSON
PATCH = 28  # pixels along a side of one token
LONGEST_SIDE, MOST_PER_IMAGE = 2576, 4784  # a larger image is scaled down to these pixels and tokens
PER_PAGE = 3000 + MOST_PER_IMAGE  # a page is read as text and as an image

_PDF = "application/pdf"
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    _PDF: rb"%PDF-",
}
_SOURCE_FIELDS = {"base64": "data", "text": "data", "url": "url", "file": "file_id", "content": "content"}
_REMEMBERED = 10_000
# Keyed by hash and length, so that it keeps no data alive.
_known: dict[tuple[str, int, int], int | None] = {}


def attached(values: Iterable[Attachment]) -> tuple[Block, ...]:
    blocks, size = [], 0
    for block in map(attachment, values):
        blocks.append(block)
        if len(blocks) > MAX_ATTACHMENTS or (size := size + len(to_json(block))) > MAX_ATTACHED:
            most = f"{MAX_ATTACHMENTS:,} attachments, of {MAX_ATTACHED // 10**6} MB in all"
            raise InputError(f"A message takes at most {most}. Spread them over several turns.")
    return tuple(blocks)


def attachment(value: Attachment) -> Block:
    """An image or document block. What a file is comes from its bytes, not from its name."""
    if isinstance(value, Mapping):
        return _ready(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _block(bytes(value), None)
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"An attachment is a path, bytes or a block, not {type(value).__name__}.")
    try:
        path = Path(value).expanduser()
        if not path.is_file():
            advice = " Download it first." if "://" in str(value) else ""
            raise InputError(f"Cannot attach {str(value)!r:.200}: it is not a file.{advice}")
        with path.open("rb") as file:
            return _block(file.read(MAX_BYTES + 1), mend(path.name))
    except (OSError, RuntimeError) as error:  # the latter for a ~user who is unknown
        raise InputError(f"Cannot attach {str(value)!r:.200}: {getattr(error, 'strerror', error)}.") from None


def media_tokens(block: Block) -> int | None:
    """The most that a provider counts for an image or a PDF, or None for any other block.

    If it cannot be measured, as at a URL, an image counts as the largest and a PDF as one page.
    """
    match block:
        case {"type": "document", "source": {"type": "text" | "content"}}:
            return None
        case {"type": "image" | "document" as kind, "source": {"data": str(data)}}:
            measured = _measure(kind, data)
        case {"type": "image" | "document" | "image_url" | "file" as kind}:
            measured = None
        case _:
            return None
    return measured or (MOST_PER_IMAGE if kind.startswith("image") else PER_PAGE)


def _block(data: bytes, name: str | None) -> Block:
    cannot = f"Cannot attach {name or 'these bytes'}"
    if len(data) > MAX_BYTES:
        raise InputError(f"{cannot}: the limit is {MAX_BYTES // 10**6} MB.")
    title = {"title": name} if name else {}
    if media_type := next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None):
        kind, encoded = "document" if media_type == _PDF else "image", base64.b64encode(data).decode()
        if not _measure(kind, encoded):
            raise InputError(f"{cannot}: the {kind} is damaged or encrypted.")
        source = {"type": "base64", "media_type": media_type, "data": encoded}
        return {"type": kind, "source": source, **(title if kind == "document" else {})}
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{cannot}: an attachment is PNG, JPEG, GIF, WebP, PDF, or text in UTF-8.")
    if not text.strip():
        raise InputError(f"{cannot}: there is nothing in it.")
    return text_document(text) | title


def _ready(block: Block) -> Block:
    """A checked copy, which the caller's later changes do not reach."""
    try:
        copy: Block = plain(dict(block))
    except InputError as error:
        raise InputError(f"Cannot attach the block: {error}") from None
    match copy:
        case {"source": {"data": str(data)}} if len(data) > math.ceil(MAX_BYTES / 3) * 4:
            raise InputError(f"Cannot attach the block: the limit is {MAX_BYTES // 10**6} MB.")
        case {"type": "image" | "document", "source": {"type": str(kind)} as source}:
            content = source.get(_SOURCE_FIELDS.get(kind))
            if content and isinstance(content, str | list if kind == "content" else str):
                for inner in listed(content):
                    check_block(inner)
                return copy
    raise InputError(f"A block to attach is an image or a document with a source, in JSON, not {copy!r:.80}.")


def _measure(kind: str, data: str) -> int | None:
    key = kind, hash(data), len(data)
    with suppress(KeyError):
        return _known[key]
    if len(_known) >= _REMEMBERED:
        _known.clear()
    measure = _image_tokens if kind == "image" else _pdf_tokens
    try:
        tokens = measure(io.BytesIO(base64.b64decode(data)))
    except ImportError:
        raise
    except Exception:  # a damaged file can make a parser raise anything
        tokens = None
    _known[key] = tokens
    return tokens


def _image_tokens(file: io.BytesIO) -> int | None:
    import imagesize

    sides = imagesize.get(file)
    if min(sides) <= 0:
        return None
    shrunk = min(LONGEST_SIDE, max(sides))
    return min(MOST_PER_IMAGE, math.prod(math.ceil(side * shrunk / max(sides) / PATCH) for side in sides))


def _pdf_tokens(file: io.BytesIO) -> int:
    from pypdf import PdfReader

    return len(PdfReader(file).pages) * PER_PAGE
