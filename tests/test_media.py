"""Attachments, and how they are counted."""

import io
from pathlib import Path

import pytest
from PIL import Image
from pypdf import PdfWriter

from harness import InputError
from harness.media import MAX_BYTES, MOST_PER_IMAGE, PER_PAGE, attachment, media_tokens
from harness.tokens import Meter
from tests.standin import count, text, violation
from tests.support import prose


def picture(width=280, height=57, kind="PNG"):
    Image.new("RGB", (width, height)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def pdf(pages, password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def request(*blocks):
    return {
        "model": "claude-opus-5",
        "max_tokens": 1,
        "messages": [{"role": "user", "content": list(blocks)}],
    }


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_is_known_by_its_bytes(kind):
    Path("photo.txt").write_bytes(picture(kind=kind))
    block = attachment("photo.txt")
    assert block == attachment(picture(kind=kind)) == attachment(block)
    assert block["source"]["media_type"] == f"image/{kind.lower()}" and violation(request(block)) is None
    assert media_tokens(block) == 10 * 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_is_counted_as_text(encoding):
    Path("notes.md").write_text("网关 notes", encoding=encoding)
    block = attachment(Path("notes.md"))
    assert (block["title"], block["source"]["data"], media_tokens(block)) == ("notes.md", "网关 notes", None)
    assert violation(request(block)) is None and 0 <= Meter().blocks([block]) - count(request(block)) < 3


@pytest.mark.parametrize(
    "data", [picture(5000, 100), picture(2500, 2500), pdf(3)], ids=["wide", "large", "pdf"]
)
def test_no_ratio_applies_even_inside_a_result(data):
    block = attachment(data)
    result = {"type": "tool_result", "tool_use_id": "a", "content": [block]}
    assert Meter().blocks([block]) == count(request(block))
    assert 0 < Meter(2, 2).blocks([result]) - media_tokens(block) < 20


def test_what_cannot_be_measured_gets_the_cap():
    for source in {"type": "url", "url": "https://example.test/a"}, {"type": "base64", "data": "?A"}:
        sizes = [media_tokens({"type": kind, "source": source}) for kind in ("image", "document")]
        assert sizes == [MOST_PER_IMAGE, PER_PAGE]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("missing.png", "not a file"),
        (".", "not a file"),
        ("x" * 9000, "Cannot attach"),
        (b"", "nothing in it"),
        (b"PK\x03\x04\0\0", "PNG, JPEG"),
        (picture()[:10], "damaged"),
        (pdf(1, "secret"), "encrypted"),
        (b"a" * (MAX_BYTES + 1), "limit is 10 MB"),
        ({"type": "image", "source": {"type": "base64", "data": b"raw"}}, "in JSON"),
        ({"type": "image", "source": {"type": "url"}}, "with a source"),
        (7, "not int"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_cannot_be_attached(value, cause):
    with pytest.raises(InputError, match=cause):
        attachment(value)


def test_pictures_do_not_distort_the_ratio(h):
    calibration, words = h._workspace.models.calibration, text(prose(1, 2000))
    unlearnt, size = calibration.meter("claude-opus-5"), count(request(words))
    calibration.learn(request(words, attachment(pdf(1))), int(size * 1.2) + 6000)  # less than its bound
    assert calibration.meter("claude-opus-5") == unlearnt
    calibration.learn(request(words, attachment(picture())), int(size * 1.2) + 30)
    assert calibration.meter("claude-opus-5").narrow == 1.4
