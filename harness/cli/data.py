"""flush, sessions, lookup, search and sparql."""

from argparse import Namespace

from harness.cli import common
from harness.records import Hit, Usage


def flush(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        common.catch_up(harness)
    print("The worker has caught up.")


def sessions(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        found = harness.sessions(user=common.user(arguments))
    if arguments.json:
        common.print_json(found)
    elif not found:
        print("No sessions yet. Start one with `harness chat` or `harness import`.")
    else:
        common.print_table(
            ["session", "turns", "last turn", "tokens in/out", "worker in/out", "waiting"],
            (
                [
                    s.name,
                    s.turns,
                    s.last_at and f"{s.last_at:%F %R}",
                    *map(_tokens, (s.usage, s.worker_usage)),
                    s.pending,
                ]
                for s in found
            ),
        )
        for each in found:
            if each.worker_failures:
                print(
                    f"{each.name}: {each.worker_failures} failed worker calls. The last: {each.last_failure}"
                )


def lookup(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        text = harness.lookup(arguments.iri, user=common.user(arguments))
    if arguments.json:
        common.print_json({"iri": arguments.iri, "text": text})
    else:
        print(common.inert(text))


def search(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        query, user = " ".join(arguments.query), common.user(arguments)
        filters = {name: getattr(arguments, name) for name in ("session", "kind", "since", "until", "limit")}
        hits = harness.search(query, user=user, **filters)
    if arguments.json:
        common.print_json(hits)
    else:
        shown = (f"{h.iri}  {h.at:%F}  {h.speaker}  {h.score:.2f}\n{_text(h)}" for h in hits)
        print("\n\n".join(shown) or "Nothing matches.")


def sparql(arguments: Namespace) -> None:
    query = common.text_of([arguments.query])
    with common.open_harness(arguments) as harness:
        rows = harness.sparql(query, user=common.user(arguments))
    if arguments.json:
        common.print_json(rows)
    elif rows:
        common.print_table(rows[0], (row.values() for row in rows))
    else:
        print("No results.")


def _text(hit: Hit) -> str:
    return common.inert(f"{hit.text.strip()} {hit.outdated or ''}".strip())


def _tokens(usage: Usage) -> str:
    return f"{usage.prompt_tokens:,}/{usage.output_tokens:,}"
