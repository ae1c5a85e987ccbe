"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from harness.cli.arguments import parser
from harness.errors import HarnessError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    module, _, function = arguments.run.partition(":")
    try:
        status: int = getattr(import_module(f"harness.cli.{module}"), function)(arguments) or 0
        sys.stdout.flush()
    except HarnessError as error:
        print(f"harness: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, `head` say, has had enough
        _discard_output()
        return 0
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"harness: {place}{error.strerror or error}.", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return 1
    return status


def _discard_output() -> None:
    """Or Python would try again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
