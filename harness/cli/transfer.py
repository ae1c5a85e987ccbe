"""import and export."""

import io
import sys
from argparse import Namespace
from collections import Counter

from harness.cli import common
from harness.transfer.imported import Imported


def import_(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        with common.progress_bar("Importing") as progress:
            imported = harness.import_file(
                arguments.file,
                arguments.session,
                user=_user(arguments),
                everyone=arguments.everyone,
                use_model=arguments.use_model,
                progress=progress,
            )
        common.catch_up(harness)
    if arguments.json:
        common.print_json(imported)
    else:
        print(common.inert("\n".join(_report(imported))))


def export(arguments: Namespace) -> None:
    shown = io.BytesIO()  # a terminal must not obey the escape codes in stored text
    to = arguments.file if arguments.file != "-" else shown if sys.stdout.isatty() else sys.stdout.buffer
    with common.open_harness(arguments) as harness:
        harness.export(to, format=arguments.format, session=arguments.session, user=_user(arguments))
    print(common.inert(shown.getvalue().decode()) if arguments.file == "-" else f"Wrote {to}.\n", end="")


def _user(arguments: Namespace) -> str | None:
    return arguments.user if arguments.everyone else common.user(arguments)


def _report(imported: list[Imported]) -> list[str]:
    lines, skipped = [], Counter[str]()
    for each in imported:
        if each.session is not None:
            known = f", {each.turns - each.added:,} already there" if each.added < each.turns else ""
            lines.append(f"{each.session}: {each.messages:,} messages, {each.added:,} new turns{known}")
            skipped += each.skipped
        else:
            lines += [f"{each.file}: {each.notes:,} new notes"] * bool(each.notes)
            lines += (f"{each.file}: skipped {what}: {count:,}" for what, count in each.skipped.items())
    lines += (f"Skipped {what}: {count:,}" for what, count in skipped.items())
    return lines or ["Nothing is new."]
