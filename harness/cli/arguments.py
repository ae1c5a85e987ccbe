"""The commands and their options."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from datetime import date
from functools import partial


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="harness",
        description="Conversations that never have to end, on a fixed token budget, with nothing lost.",
        epilog="Start with `harness demo`, which needs no key.",
    )
    top.add_argument("--config", metavar="FILE", help="default: ./config.toml, else yours, else none")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: str, summary: str, *, user: bool = True, json: bool = True) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        sub.set_defaults(run=run)
        sub.add_argument("--config", metavar="FILE", default=SUPPRESS, help="the config file to use")
        if user:
            sub.add_argument("--user", help="whom to act for (default: your login name)")
        if json:
            sub.add_argument("--json", action="store_true", help="print JSON")
        return sub

    def session(sub: ArgumentParser, default: str = "chat-USER") -> None:
        sub.add_argument("-s", "--session", help=f"the session (default: {default})")

    def group(sub: ArgumentParser) -> None:
        sub.add_argument("--group", action="store_true", help="start the session without personal memory")

    demo = command("demo", "demo:demo", "see a long conversation on a small budget, with no key", user=False)
    demo.add_argument("--ask", action="store_true", help="also put the question to the configured model")

    chat = command("chat", "chat:chat", "talk to the model", json=False)
    session(chat)
    group(chat)

    for name, summary in (("ask", "take one turn"), ("prompt", "show what ask would send, and why")):
        sub = command(name, f"turns:{name}", summary)
        sub.add_argument("text", nargs="+", help="the message, or - to read it from standard input")
        session(sub)
        if name == "ask":
            group(sub)

    importing = command("import", "transfer:import_", "add history from another product, or from an export")
    importing.add_argument("file", help="messages, a Claude Code log, a ChatGPT export, ours, or a folder")
    session(importing, "the conversation's id, or the file's name")
    importing.add_argument("--use-model", action="store_true", help="have the model write the summaries")
    importing.add_argument("--everyone", action="store_true", help="restore an export with its own owners")

    exporting = command("export", "transfer:export", "write out your sessions and notes", json=False)
    exporting.add_argument("file", nargs="?", default="-", help="default: standard output")
    session(exporting, "all of yours")
    formats = "jsonl", "markdown", "trig", "nquads", "jsonld"
    exporting.add_argument("--format", choices=formats, help="default: by the file's name, else jsonl")
    exporting.add_argument("--everyone", action="store_true", help="the whole store, every user's")

    command("sessions", "data:sessions", "list sessions, with their turns and tokens")

    command("lookup", "data:lookup", "print the text behind an IRI").add_argument(
        "iri", help="such as memory:SESSION/block-003"
    )

    search = command("search", "data:search", "search stored turns")
    search.add_argument("query", nargs="*", help="leave it out to list the turns of a period")
    search.add_argument("--kind", help="only notes of this kind, or profile, or knowledge")
    search.add_argument("--since", metavar="DATE", help="such as 2026-03-31")
    search.add_argument("--until", metavar="DATE", help="that day included")
    session(search, "all of yours")
    search.add_argument("-n", "--limit", type=_positive, default=10, help="how many hits (default: 10)")

    command("sparql", "data:sparql", "run a read-only SPARQL query").add_argument(
        "query", help="the query, or - to read it from standard input"
    )

    notes = command("notes", "notes:notes", "list notes, with their tier, value, sources and reason")
    session(notes, "your own notes")
    notes.add_argument("--kind", help="such as rule or decision, or profile, or knowledge")
    notes.add_argument("--tier", help="pinned, blackboard, long-term or archive")

    remember = command("remember", "notes:remember", "add a note")
    remember.add_argument("text", nargs="+", help="the note, or - to read it from standard input")
    session(remember, "your own notes")
    remember.add_argument("--kind", help="such as rule, decision or environment (default: as it reads)")
    remember.add_argument("--priority", type=float, help="from 0 to 1")
    remember.add_argument("--tag", action="append", default=[], help="may be given several times")
    remember.add_argument("--pin", action="store_true", help="keep it in every prompt")

    command("profile", "notes:profile", "print what is known of you")

    digest = command("digest", "notes:digest", "print a day's digest, and rebuild the daily files")
    digest.add_argument("day", nargs="?", type=date.fromisoformat, help="such as 2026-03-31 (default: today)")

    forget = command("forget", "notes:forget", "erase a turn, a note, a session or yourself, for good")
    forget.add_argument("iri", help="such as memory:SESSION/block-003, memory:SESSION or memory:~USER")
    forget.add_argument("-y", "--yes", action="store_true", help="do not ask first")

    command("mcp", "mcp:mcp", "serve your memory to an MCP client, over stdio", json=False)

    command("flush", "data:flush", "finish the worker's backlog", user=False, json=False)

    backup = command("backup", "upkeep:backup", "copy the whole store, while it is in use", user=False)
    backup.add_argument("folder", help="a new or empty folder, outside the store")
    restore = command("restore", "upkeep:restore", "fill an empty store from a backup", user=False)
    restore.add_argument("folder", help="one that backup made")
    command("reindex", "upkeep:reindex", "rebuild the search index from the graph", user=False)

    measure = command("eval", "evaluate:evaluate", "measure recall and cost on a transcript", user=False)
    measure.add_argument("file", nargs="?", help="cases with messages and questions (default: two samples)")
    several = partial(measure.add_argument, action="append", default=[])
    several("--mode", choices=("summary_with_iri", "window", "full"), help="repeatable (default: all)")
    several("--budget", type=_positive, metavar="TOKENS", help="repeatable (default: the config's)")
    several("--model", help="also put the questions to this model; repeatable")
    measure.add_argument("--ask", action="store_true", help="also put the questions to the configured model")

    serve = command("serve", "serve:serve", "run the proxy and the inspector", user=False, json=False)
    serve.add_argument(
        "--host", default="127.0.0.1", help="any but loopback needs a token (default: %(default)s)"
    )
    serve.add_argument("--port", type=int, default=8765, help="0 takes a free one (default: %(default)s)")
    serve.add_argument(
        "--grace",
        type=_seconds,
        default=120,
        metavar="SECONDS",
        help="how long replies under way may take at a stop (default: %(default)s)",
    )
    serve.add_argument(
        "--log-level",
        choices=("info", "warning", "error"),
        default="warning",
        help="info adds a line for each request (default: %(default)s)",
    )

    init = command("init", "setup:init", "write a config.toml", user=False, json=False)
    init.add_argument("--base-url", metavar="URL", help="such as http://localhost:8080")
    init.add_argument("--model", help="the model to talk to")
    init.add_argument("--prompts", action="store_true", help="also copy the prompts, to edit them")

    command("doctor", "setup:doctor", "check the config, key, endpoint, model and store", user=False)
    return top


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
