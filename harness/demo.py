"""A sample conversation taken through the real pipeline, in a store that is thrown away afterwards."""

import json
import os
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import config as configuration
from harness import tokens
from harness.api import Harness
from harness.config.parsing import parse
from harness.context.prompt import Prompt
from harness.files import packaged, read_text

SESSION = "demo"
BUDGET = 3000


@dataclass(frozen=True)
class Demo:
    sent: list[int]  # tokens of each turn's request
    full: list[int]  # and what they would be with the whole history
    question: str
    prompt: Prompt
    query: str
    content: str  # what the query returned
    answer: str | None  # only ever a model's


def run(*, ask: bool, config_path: str | os.PathLike[str] | None = None) -> Demo:
    """The config is read, and its model called, only with `ask`."""
    provider = configuration.load(config_path).provider if ask else None
    sample = json.loads(read_text(packaged("samples") / "launch-50.json"))
    messages, question = sample["messages"], sample["questions"][0]
    with TemporaryDirectory() as folder:
        tables = {
            "models": {"embedding": "none"},
            "context": {"budget": {"max_input_tokens": BUDGET, "token_ratio": 1}},
            "memory": {"root": folder, "batch": {"use_model": False}},
        }
        config = parse(tables, Path(folder))
        with Harness(config) as harness:
            sent, full, history = [], [], 0
            for asked, answered in zip(messages[::2], messages[1::2], strict=True):
                prompt = harness.rehearse(SESSION, [asked, answered])
                sent.append(prompt.tokens)
                full.append(prompt.sections["fixed_system"] + history + prompt.sections["current_user"])
                history += sum(tokens.Meter().block(message["content"]) for message in (asked, answered))
                harness.flush()
            at = datetime.fromisoformat(messages[-1]["at"])
            prompt = harness.prompt(SESSION, question["question"], at=at)
            turn = harness.turns(SESSION)[question["evidence"][0] // 2].iri
            query = f"SELECT ?content WHERE {{ <{turn}> <http://example.org/mem#content> ?content }}"
            (row,) = harness.sparql(query)
        answer = None
        if provider:  # a real provider counts in its own way
            context = replace(config.context, budget=replace(config.context.budget, token_ratio="auto"))
            with Harness(replace(config, provider=provider, context=context)) as harness:
                answer = harness.ask(SESSION, question["question"], at=at)
    return Demo(sent, full, question["question"], prompt, query, row["content"], answer)
