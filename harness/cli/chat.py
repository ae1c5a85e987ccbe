"""chat: a prompt in a terminal, or a message a line from a pipe."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

from harness.api import Harness
from harness.cli import common, signals
from harness.cli.markdown import streamed
from harness.errors import HarnessError
from harness.events import Done, Lookup, Text

_HISTORY = 100  # earlier messages that the up arrow reaches
_EXITS = ("/exit", "/quit")


def chat(arguments: Namespace) -> int:
    session, user = common.session(arguments), common.user(arguments)
    failed = False
    with signals.stoppable(), common.open_harness(arguments, resume=True) as harness:
        earlier = harness.turns(session, user=user, last=_HISTORY)
        if sys.stdin.isatty():
            common.console().print(
                f"{session} · {earlier[-1].number if earlier else 0:,} turns so far · "
                f"{harness.config.provider.default_model}\n"
                "Alt-Enter starts a new line, Ctrl-C stops a reply, Ctrl-D leaves.",
                style="dim",
            )
        messages = _typed([turn.said_by("user") for turn in earlier]) if sys.stdin.isatty() else _piped()
        for text in filter(str.strip, messages):
            if text.strip() in _EXITS:
                break
            failed |= not _reply(harness, session, text, user)
    return int(failed and not sys.stdin.isatty())


def _reply(harness: Harness, session: str, text: str, user: str) -> bool:
    screen, receipt = common.console(), ""
    try:
        with streamed(screen) as write, closing(harness.stream(session, text, user=user)) as events:
            for event in events:
                match event:
                    case Text():
                        write(common.inert(event.text))
                    case Lookup():
                        screen.print(common.inert(f"↳ {event.tool} {event.input}"), style="dim")
                    case Done():
                        receipt = common.receipt(event, harness.config.context.budget.max_input_tokens)
    except KeyboardInterrupt:
        if not sys.stdin.isatty():
            raise
        receipt = "Stopped. Your message, and the reply so far, are kept."
    except HarnessError as error:
        print(f"harness: {error}", file=sys.stderr)
        return False
    screen.print(receipt + "\n", style="dim")
    return True


def _piped() -> Iterator[str]:
    return (common.decoded(line).rstrip("\r\n") for line in sys.stdin.buffer)


def _typed(earlier: list[str]) -> Iterator[str]:
    """The history comes from the session itself, so no second copy of it is kept on disk."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.history import InMemoryHistory
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.patch_stdout import patch_stdout

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    keys.add("enter")(lambda event: event.current_buffer.validate_and_handle())
    editor = PromptSession[str](history=InMemoryHistory(earlier), key_bindings=keys, multiline=True)
    while True:
        try:
            with patch_stdout():
                text = editor.prompt("› ")
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        yield text
