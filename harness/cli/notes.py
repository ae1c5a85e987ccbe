"""notes, remember, profile, digest and forget."""

import sys
from argparse import Namespace

from harness.cli import common
from harness.errors import InputError
from harness.runner.forgetting import Erasure

_SHOWN = 10


def notes(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        found = harness.notes(
            user=common.user(arguments), session=arguments.session, kind=arguments.kind, tier=arguments.tier
        )
    if arguments.json:
        common.print_json(found)
        return
    entries = (
        f"{note.text}\n  {note.kind} · {note.tier}: {note.why} · value {note.value:.2f}\n"
        f"  {note.iri} · {note.stated_at:%F} from {', '.join(note.sources[-3:]) or 'you, directly'}"
        for note in found
    )
    print(common.inert("\n\n".join(entries)) or "No notes yet. Add one with `harness remember`.")


def remember(arguments: Namespace) -> None:
    text = common.text_of(arguments.text)
    with common.open_harness(arguments) as harness:
        note = harness.remember(
            text,
            user=common.user(arguments),
            session=arguments.session,
            kind=arguments.kind,
            priority=arguments.priority,
            tags=arguments.tag,
            pin=arguments.pin,
        )
    if arguments.json:
        common.print_json(note)
    else:
        print(f"{note.iri} · {note.kind} · {note.tier}")


def profile(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        known = harness.profile(user=common.user(arguments))
    if arguments.json:
        common.print_json(known)
        return
    facts = (f"{name}: {v if isinstance(v, str) else ', '.join(v)}" for name, v in known["facts"].items())
    print(
        common.inert("\n".join([*facts, *known["preferences"], *known["rules"]])) or "Nothing is known yet."
    )


def digest(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        text = harness.digest(arguments.day, user=common.user(arguments))
    if arguments.json:
        common.print_json({"markdown": text})
    else:
        print(common.inert(text.strip()) or "Nothing was said that day.")


def forget(arguments: Namespace) -> int:
    with common.open_harness(arguments) as harness:
        if not arguments.yes:
            print("This will erase, for good:", file=sys.stderr)
            planned = harness.forget(arguments.iri, user=common.user(arguments), dry_run=True)
            print(common.inert(_listing(planned)), file=sys.stderr)
            print("Erase it? [y/N] ", end="", file=sys.stderr, flush=True)
            if not (answer := sys.stdin.readline()):
                raise InputError("Nobody answered, so nothing was erased. Give --yes to go ahead.")
            if answer.strip().lower() not in ("y", "yes"):
                print("Nothing was erased.", file=sys.stderr)
                return 1
        erased = harness.forget(arguments.iri, user=common.user(arguments))
    if arguments.json:
        common.print_json(erased)
    else:
        print(f"Erased {erased.iri}: {len(erased.turns):,} turns and {len(erased.notes):,} notes.")
    return 0


def _listing(erasure: Erasure) -> str:
    parts = {
        "session": erasure.sessions,
        "turn": [f"{turn}  {summary}" for turn, summary in erasure.turns.items()],
        "note": [note.text for note in erasure.notes],
        "file": erasure.files,
    }
    lines: list[str] = []
    for name, items in parts.items():
        lines += (f"  {name} {item}" for item in items[:_SHOWN])
        lines += [f"  and {len(items) - _SHOWN:,} more {name}s"] * (len(items) > _SHOWN)
    if not erasure.turns:
        lines += (
            f"The turn {source}, which says it, stays." for note in erasure.notes for source in note.sources
        )
    return "\n".join(lines)
