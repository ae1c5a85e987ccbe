"""Checking each thing that a first turn needs, in the order in which it is needed."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import replace

from harness import config as configuration
from harness.config import Config
from harness.errors import HarnessError, ProviderError, UnknownModelError
from harness.messages import text_block
from harness.providers.client import Client
from harness.providers.reply import Reply
from harness.recall import embedders
from harness.recall.embedding import explained
from harness.upkeep import checkup
from harness.upkeep.checkup import Check
from harness.wording import Wording


def examine(path: str | os.PathLike[str] | None) -> Iterator[Check]:
    try:
        config = configuration.load(path)
        Wording.load(config.prompt)
    except HarnessError as error:
        yield Check("config", "failed", str(error))
        return
    yield Check("config", "ok", str(config.source or "no file, so the defaults"))
    yield from _provider(config)
    yield _embedder(config)
    yield from checkup.examine(config)


def _provider(config: Config) -> Iterator[Check]:
    """One tiny request to each model says whether the key, the endpoint and the model's name are right."""
    provider, named = config.provider, config.models
    client = Client(replace(provider, max_retries=0))
    key = (
        f"{provider.api_key_env} is set" if os.environ.get(provider.api_key_env) else "none is set or needed"
    )
    others = (named.summary, named.summary_api_key_env), (named.extraction, named.extraction_api_key_env)
    models = dict.fromkeys(
        [(provider.default_model, ""), *((m or provider.default_model, k) for m, k in others)]
    )
    good = {
        "key": key,
        "endpoint": f"{provider.name} at {client.url}",
        "model": ", ".join(m for m, _ in models),
    }
    try:
        asyncio.run(_greet(client, list(models)))
    except ProviderError as error:
        unknown = isinstance(error, UnknownModelError)
        culprit = "model" if unknown else "key" if error.status in (401, 402, 403) else "endpoint"
        for name, detail in good.items():
            if name == culprit:
                yield Check(name, "failed", str(error))
            else:
                yield Check(name, "ok", detail) if unknown else Check(name, "skipped", f"needs the {culprit}")
    else:
        yield from (Check(name, "ok", detail) for name, detail in good.items())


async def _greet(client: Client, models: list[tuple[str, str]]) -> None:
    hello = {"max_tokens": 16, "stream": True, "messages": [{"role": "user", "content": [text_block("Hi")]}]}
    try:
        for model, key_variable in models:
            await client.send({"model": model, **hello}, Reply(), key_variable)
    finally:
        await client.close()


def _embedder(config: Config) -> Check:
    """It is fetched now if it has not been."""
    try:
        if (embedder := embedders.load(config)) is None:
            return Check("embedder", "ok", "none, so recall is by keywords")
        chinese = (
            "reads Chinese too" if embedders.reads_chinese(embedder) else "Chinese is recalled by keywords"
        )
    except Exception as error:  # of a third party's model, file or server
        return Check("embedder", "failed", explained(error))
    return Check("embedder", "ok", f"{config.models.embedding}; {chinese}")
