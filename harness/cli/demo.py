"""demo."""

from argparse import Namespace

from rich.text import Text

from harness.cli import common, turns
from harness.demo import BUDGET, run

_BAR = 40  # characters


def demo(arguments: Namespace) -> None:
    result = run(ask=arguments.ask, config_path=arguments.config)
    if arguments.json:
        common.print_json(result)
        return
    screen = common.console()
    screen.print(f"1. Tokens a turn: {len(result.sent)} turns on a budget of {BUDGET:,}\n", style="bold")
    print("turn  harness  full history")
    for number, (sent, full) in enumerate(zip(result.sent, result.full, strict=True), 1):
        if number == 1 or number % 5 == 0:
            ours, theirs = (round(size * _BAR / max(result.full)) for size in (sent, full))
            bar = Text.assemble(("█" * ours, "green"), ("░" * (theirs - ours), "dim"))
            screen.print(f"{number:4}  {sent:7,}  {full:12,} ", bar)
    print(f"In all, {sum(result.sent):,} tokens against {sum(result.full):,}, by tiktoken's count.")

    screen.print(f"\n2. The prompt for a question about an early turn: {result.question}\n", style="bold")
    turns.show(result.prompt)

    screen.print("\n3. That turn, whole, by SPARQL\n", style="bold")
    screen.print(result.query, style="cyan")
    print(result.content)

    if result.answer is None:
        print("\nNo model was called. `harness demo --ask` also puts the question to the one in your config.")
    else:
        screen.print("\n4. The model's answer\n", style="bold")
        print(common.inert(result.answer))
