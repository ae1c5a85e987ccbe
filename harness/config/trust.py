"""A config file that merely lies in the current folder may not reach beyond it until approved."""

import hashlib
import ipaddress
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from harness.config.schema import PROVIDERS, Config
from harness.errors import ConfigError


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_default(url: str, protocol: str) -> bool:
    return urlsplit(url)[:2] == urlsplit(PROVIDERS[protocol].base_url)[:2]


def require(config: Config) -> None:
    if (reaches := _reaches(config)) and not _receipt(config, reaches).exists():
        raise ConfigError(
            f"{config.source} would {' and '.join(reaches)}. "
            "If you trust it, approve it once by naming it: harness doctor --config config.toml"
        )


def approve(config: Config) -> None:
    """Remember this file with what it reaches now. Reaching further needs a new approval."""
    if reaches := _reaches(config):
        receipt = _receipt(config, reaches)
        with suppress(OSError):  # a read-only home only means naming the file each time
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def _reaches(config: Config) -> list[str]:
    assert config.source
    folder, prompt, memory = config.source.parent.resolve(), config.prompt, config.memory
    paths = [prompt.fixed_system, prompt.dynamic_system, prompt.summariser, prompt.reviewer, prompt.wording]
    paths += [
        memory.root,
        memory.root / "graph",
        *(memory.root / "users").glob("*/*.md"),
        memory.index_root,
    ]
    embedding = config.models.embedding
    paths += [Path(embedding)] if Path(embedding).is_absolute() else []
    outside = [path.resolve() for path in paths if path and not path.resolve().is_relative_to(folder)]
    reaches = [f"use {path}" for path in outside if not any(other in path.parents for other in outside)]
    url, protocol = config.provider.base_url, config.provider.protocol
    others = {known.api_key_env for name, known in PROVIDERS.items() if name != protocol}
    keys = (
        config.provider.api_key_env,
        config.models.summary_api_key_env,
        config.models.extraction_api_key_env,
    )
    astray = [key for key in keys if key in others]
    if (astray or not is_default(url, protocol)) and not is_loopback(url):
        reaches.append(f"send ${(astray or keys)[0]} and your messages to {url}")
    for name, url in (("anthropic", config.proxy.anthropic_url), ("openai", config.proxy.openai_url)):
        if url and not is_default(url, name) and not is_loopback(url):
            reaches.append(f"send the keys and messages of the proxy's clients to {url}")
    stores = memory.l0_graph_endpoint, memory.graph_update_endpoint, memory.redis_url
    reaches += (f"keep your memory at {url}" for url in stores if url and not is_loopback(url))
    if "://" in embedding and not is_loopback(embedding):
        reaches.append(f"send your messages to {embedding}")
    return reaches


def _receipt(config: Config, reaches: list[str]) -> Path:
    digest = hashlib.sha256(ascii((str(config.source), reaches, config.key_variables)).encode()).hexdigest()
    return platformdirs.user_state_path("harness") / "approved" / digest
