"""backup, restore and reindex."""

from argparse import Namespace

from harness.api import Harness
from harness.cli import common


def backup(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness:
        made = harness.backup(arguments.folder)
    _tell(arguments, made, f"Backed up {made.size / 1e6:,.1f} MB to {made.folder}.")


def restore(arguments: Namespace) -> None:
    used = Harness.restore(arguments.folder, arguments.config)
    told = f"Restored the backup of {used.at.astimezone():%F %R}. `harness reindex` builds its index now."
    _tell(arguments, used, told)


def reindex(arguments: Namespace) -> None:
    with common.open_harness(arguments) as harness, common.progress_bar("Indexing") as progress:
        done = harness.reindex(progress)
    removed = f" Removed {done.removed:,} files of no notebook." * bool(done.removed)
    _tell(arguments, done, f"Indexed {done.turns:,} turns in {done.notebooks:,} notebooks.{removed}")


def _tell(arguments: Namespace, result: object, line: str) -> None:
    if arguments.json:
        common.print_json(result)
    else:
        print(line)
