"""ask and prompt."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

from harness import iri
from harness.cli import common
from harness.context.prompt import Prompt
from harness.events import Done, Text
from harness.messages import render
from harness.providers.openai import to_blocks


def ask(arguments: Namespace) -> None:
    text = common.text_of(arguments.text)
    with (
        common.open_harness(arguments, resume=True) as harness,
        closing(harness.stream(common.session(arguments), text, user=common.user(arguments))) as events,
    ):
        for event in events:
            match event:
                case Done() if arguments.json:
                    common.print_json(event)
                case Done():
                    print(flush=True)
                    print(
                        common.receipt(event, harness.config.context.budget.max_input_tokens), file=sys.stderr
                    )
                case Text() if not arguments.json:
                    print(common.inert(event.text), end="", flush=True)


def prompt(arguments: Namespace) -> None:
    text = common.text_of(arguments.text)
    with common.open_harness(arguments) as harness:
        built = harness.prompt(common.session(arguments), text, user=common.user(arguments))
    if arguments.json:
        common.print_json(built)
    else:
        show(built)


def show(built: Prompt) -> None:
    """The request as the model reads it, then the account of it."""
    screen = common.console()
    system = [{"role": "system", "content": built.request["system"]}] if "system" in built.request else []
    for message in (*system, *built.request["messages"]):
        screen.print(f"── {message['role']} ──", style="bold cyan")
        print(common.inert(render(to_blocks(message))))
    print()
    sizes = [*built.sections.items(), (f"total, of {built.budget:,}", built.tokens)]
    common.print_table(["section", "tokens"], ((name, f"{size:6,}") for name, size in sizes))
    print("", *_account(built), sep="\n")


def _account(built: Prompt) -> Iterator[str]:
    lines = built.frame.lines
    singles = [line.first for line in lines if line.first == line.last]
    parts = {
        "Rolled up": ", ".join(iri.blocks(line.first, line.last) for line in lines if line.first < line.last),
        "Summarised": singles and _turns(range(singles[0], singles[-1] + 1)),
        "Word for word": _turns(built.verbatim),
        "Folded by this request": _turns(built.folded),
        "Recalled": ", ".join(dict.fromkeys(hit.iri for hit in built.recalled)),
        "Left out": "; ".join(built.left_out),
    }
    return (f"{name}: {value or 'nothing'}" for name, value in parts.items())


def _turns(numbers: range) -> str:
    if len(numbers) > 1:
        return f"turns {numbers[0]} to {numbers[-1]}"
    return f"turn {numbers[0]}" if numbers else ""
