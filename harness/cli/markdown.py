"""Showing Markdown while it arrives."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markdown_it import MarkdownIt
from rich.console import Console, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_BOUNDARY = re.compile(r"(?P<fence>^ *(?:`{3,}|~{3,}))|\n\n(?=\S)", re.MULTILINE)


@contextmanager
def streamed(screen: Console) -> Iterator[Callable[[str], None]]:
    """Finished blocks are printed once, and only the open one is drawn again. A pipe gets the plain text."""
    if not screen.is_terminal:
        try:
            yield lambda text: print(text, end="", flush=True)
        finally:
            print()
        return

    unfinished = ""

    def write(text: str) -> None:
        nonlocal unfinished
        unfinished += text
        if end := _finished(unfinished):
            finished, unfinished = unfinished[:end], unfinished[end:]
            screen.print(_rendered(finished), "")

    def draw() -> RenderableType:
        return _rendered(unfinished) if unfinished else Spinner("dots", style="dim")

    try:
        with Live(console=screen, get_renderable=draw, refresh_per_second=12, transient=True):
            yield write
    finally:
        screen.print(_rendered(unfinished))


def _rendered(text: str) -> Markdown:
    """With HTML off, so that `List<T>` and `<div>` in a reply are shown and not swallowed."""
    markdown = Markdown("", hyperlinks=False)
    markdown.parsed = _PARSER.parse(text)
    return markdown


def _finished(text: str) -> int:
    """Where the last whole block ends: at a blank line outside any code fence."""
    end, fence = 0, ""
    for boundary in _BOUNDARY.finditer(text):
        if mark := (boundary["fence"] or "").strip():
            fence = mark if not fence else "" if mark.startswith(fence) else fence
        elif not fence:
            end = boundary.end()
    return end
