"""init and doctor."""

from argparse import Namespace
from pathlib import Path

from harness.cli import common
from harness.config import starter
from harness.config.loading import FILE_NAME


def init(arguments: Namespace) -> None:
    file = Path(arguments.config or FILE_NAME)
    starter.write(file, base_url=arguments.base_url, model=arguments.model, prompts=arguments.prompts)
    print(f"Wrote {file}. Check it with `harness doctor`, then start with `harness chat`.")


def doctor(arguments: Namespace) -> int:
    from harness.upkeep.doctor import examine

    checks = list(examine(arguments.config))
    if arguments.json:
        common.print_json(checks)
    else:
        for check in checks:
            print(f"{check.outcome:<7} {check.name:<8} {check.detail}")
    return int(any(check.outcome == "failed" for check in checks))
