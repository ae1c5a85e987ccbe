"""Every setting, with its type and default. docs/configuration.md says what each does."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import platformdirs

# The annotation is the least value allowed, and perhaps the most.
Count = Annotated[int, 0]
Positive = Annotated[int, 1]
Seconds = Annotated[float, 0.001]
Share = Annotated[float, 0, 1]
Ratio = Annotated[float, 0.1]
Section = Literal["fixed_system", "dynamic_system", "history_summary", "current_user"]


@dataclass(frozen=True)
class Provider:
    name: str = "anthropic"
    protocol: Literal["anthropic", "openai"] = "anthropic"
    base_url: str = "https://api.anthropic.com"
    api_key_env: str = "ANTHROPIC_API_KEY"
    default_model: str = "claude-sonnet-5-5"
    timeout_seconds: Seconds = 60
    max_retries: Count = 2


PROVIDERS = {  # each protocol's defaults
    "anthropic": Provider(),
    "openai": Provider("openai", "openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-5.6-terra"),
}


@dataclass(frozen=True)
class Models:
    summary: str = ""
    summary_api_key_env: str = ""
    extraction: str = ""
    extraction_api_key_env: str = ""
    review: str = ""
    review_api_key_env: str = ""
    max_concurrent_calls: Positive = 2
    embedding: str = "Xenova/all-MiniLM-L6-v2"  # a folder is made absolute as it is read
    embedding_model: str = ""
    embedding_api_key_env: str = ""


@dataclass(frozen=True)
class Budget:
    max_input_tokens: Positive = 12000
    reserve_output_tokens: Positive = 8000
    trim_strategy: Literal["roll_up", "drop_oldest_summary"] = "roll_up"
    token_ratio: Literal["auto"] | Ratio = "auto"


@dataclass(frozen=True)
class Context:
    history_mode: Literal["summary_with_iri", "window", "full"] = "summary_with_iri"
    summary_field: str = "summary"
    iri_field: str = "iri"
    max_history_summaries: Count = 40
    include_raw_on_demand: bool = True
    recent_turns: Count = 10
    max_lookup_rounds: Positive = 4
    max_tool_rounds: Positive = 200
    budget: Budget = Budget()


@dataclass(frozen=True)
class Batch:
    window_size: Positive = 5
    flush_interval_seconds: Seconds = 30
    extract_entities: bool = True
    write_to_l0: bool = True
    write_to_l2: bool = True
    use_model: bool = True


@dataclass(frozen=True)
class Notes:
    max_tokens: Positive = 512
    relevance_weight: Share = 0.4
    recency_weight: Share = 0.2
    use_weight: Share = 0.2
    priority_weight: Share = 0.2
    decay_per_hour: Share = 0.05
    full_use: Positive = 10
    crowded_below: Share = 0.35
    long_term_below: Share = 0.25
    archive_below: Share = 0.1
    archive_after_days: Positive = 30
    blackboard_capacity: Count = 30
    long_term_capacity: Count = 5000


@dataclass(frozen=True)
class Pinned:
    memory_characters: Count = 2200
    user_characters: Count = 1375
    rules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Review:
    every_turns: Positive = 10
    at_budget_share: Share = 0.8
    daily_hour: Annotated[int, 0, 23] = 3
    promote_after: Positive = 3
    occasion_gap_seconds: Seconds = 1800
    digest_days: Count = 30


@dataclass(frozen=True)
class Privacy:
    mask: bool = True
    patterns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Memory:
    preset: Literal["none", "coding", "support", "personal"] = "none"
    root: Path = field(default_factory=lambda: platformdirs.user_data_path("harness"))
    l0_graph_endpoint: str = ""
    graph_update_endpoint: str = ""
    graph_credentials_env: str = ""
    redis_url: str = ""
    redis_password_env: str = ""
    l1_session_store: Path | None = None
    l2_blackboard_ttl: Seconds = 3600
    l3_projection_enabled: bool = True
    sparql_timeout_seconds: Seconds = 10
    batch: Batch = Batch()
    notes: Notes = Notes()
    pinned: Pinned = Pinned()
    review: Review = Review()
    privacy: Privacy = Privacy()

    @property
    def index_root(self) -> Path:
        return self.l1_session_store or self.root / "sessions"


@dataclass(frozen=True)
class Attention:
    fixed_position: Literal["head"] = "head"
    current_position: Literal["tail"] = "tail"


@dataclass(frozen=True)
class Prompt:
    order: tuple[Section, ...] = ("fixed_system", "dynamic_system", "history_summary", "current_user")
    fixed_system: Path | None = None
    dynamic_system: Path | None = None
    summariser: Path | None = None
    reviewer: Path | None = None
    wording: Path | None = None
    attention: Attention = Attention()


@dataclass(frozen=True)
class Proxy:
    max_message_tokens: Positive = 48000
    anthropic_url: str = ""
    openai_url: str = ""
    token_env: str = "HARNESS_PROXY_TOKEN"
    use_model: bool = False


@dataclass(frozen=True)
class Config:
    provider: Provider = Provider()
    models: Models = Models()
    context: Context = Context()
    memory: Memory = field(default_factory=Memory)
    prompt: Prompt = Prompt()
    proxy: Proxy = Proxy()
    source: Path | None = field(default=None, metadata={"setting": False})  # the file it was read from

    @property
    def key_variables(self) -> tuple[str, ...]:
        of_models = (value for key, value in vars(self.models).items() if key.endswith("api_key_env"))
        of_stores = self.memory.graph_credentials_env, self.memory.redis_password_env
        return self.provider.api_key_env, *of_models, *of_stores
