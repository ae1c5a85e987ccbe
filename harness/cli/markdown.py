"""Showing Markdown while it arrives."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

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

    live = Live(console=screen, get_renderable=draw, refresh_per_second=12, transient=True)
    with _no_echo():
        try:
            live.start()
            yield write
        finally:
            last, unfinished = unfinished, ""  # or stopping would draw it whole, past what can be rubbed out
            live.stop()
            screen.print(_rendered(last))


@contextmanager
def _no_echo() -> Iterator[None]:
    """An echoed key, the ^C of Ctrl-C say, moves the cursor, and a line that should be redrawn stays."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios

    usual = termios.tcgetattr(sys.stdin)
    termios.tcsetattr(sys.stdin, termios.TCSANOW, [*usual[:3], usual[3] & ~termios.ECHO, *usual[4:]])
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal has closed
            termios.tcsetattr(sys.stdin, termios.TCSANOW, usual)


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
