"""eval."""

from argparse import Namespace
from pathlib import Path

from harness import config as configuration
from harness.cli import common
from harness.evaluation import cases
from harness.evaluation.comparison import Row, compare

_LEGEND = """
recall   the share of questions with all their evidence in the request; it is not answer accuracy
request  tokens for a question, on average, by tiktoken
billed   input tokens of holding the conversations turn by turn, with a simulated cache that stays warm
prompt   the median time to build a request"""


def evaluate(arguments: Namespace) -> None:
    config = configuration.load(arguments.config)
    chosen = cases.samples() if arguments.file is None else cases.read(Path(arguments.file))
    models = [config.provider.default_model] * arguments.ask + arguments.model
    with common.progress_bar("Measuring") as progress:
        rows = compare(
            chosen, config, modes=arguments.mode, budgets=arguments.budget, models=models, progress=progress
        )
    if arguments.json:
        common.print_json(rows)
        return
    print(f"Cases: {len(chosen):,}. Questions: {rows[0].questions:,}.\n")
    columns = ["mode", "budget", "recall", "request", "billed", "of it, worker", "prompt"]
    common.print_table(columns, dict.fromkeys(map(_cells, rows)))
    print(_LEGEND, end="\n\n")
    if models:
        answers = ((row.mode, _budget(row), row.model, _shown(row.answers, "{:.0%}")) for row in rows)
        common.print_table(["mode", "budget", "model", "answers with the expected text"], answers)
    else:
        print("No model was called. --ask or --model also checks a model's answers.")


def _cells(row: Row) -> tuple[str, ...]:
    sizes = (_shown(size, "{:,}") for size in (row.request_tokens, row.billed_tokens, row.worker_tokens))
    recall, latency = _shown(row.evidence_recall, "{:.2f}"), _shown(row.prompt_ms, "{:.1f} ms")
    return row.mode, _budget(row), recall, *sizes, latency


def _budget(row: Row) -> str:
    return "unlimited" if row.budget is None else f"{row.budget:,}"


def _shown(figure: float | None, form: str) -> str:
    return "-" if figure is None else form.format(figure)
