"""The models on offer, and how they differ. Any other name is retired or unknown."""

from collections import namedtuple
from dataclasses import dataclass


class Model(namedtuple("Model", "family version")):
    @property
    def window(self):
        return 1_000_000 if self.version >= 4.6 else 200_000

    @property
    def max_output(self):
        return 128_000 if self.version >= 4.6 else 64_000

    @property
    def cache_minimum(self):
        if self.family == "sonnet" and self.version <= 5:
            return 1024
        return 512 if self.version >= 5 else {4.8: 1024, 4.7: 2048}.get(self.version, 4096)

    @property
    def binds_thinking(self):
        return self.version > 5

    @property
    def always_thinks(self):
        return self.family in ("fable", "mythos") or (self.family != "haiku" and self.version >= 5.5)

    @property
    def takes_forced_tools(self):
        return self.family == "haiku" or self.version <= 5

    @property
    def takes_system_role(self):
        return self.version >= (5.5 if self.family in ("sonnet", "haiku") else 4.8)


VERSIONS = {
    "opus": [5.6, 5.5, 5, 4.8, 4.7, 4.6, 4.5],
    "sonnet": [5.6, 5.5, 5, 4.6],
    "haiku": [5.5, 4.5],
    "fable": [5.2, 5.1, 5],
    "mythos": [5.2, 5.1, 5],
}
MODELS = {
    f"claude-{family}-{version}".replace(".", "-"): Model(family, version)
    for family, versions in VERSIONS.items()
    for version in versions
}
MODELS["claude-haiku-4-5-20251001"] = MODELS["claude-haiku-4-5"]
MODELS["claude-opus-4-5-20251101"] = MODELS["claude-opus-4-5"]


@dataclass(frozen=True)
class ChatModel:
    efforts: tuple = ()  # the values of reasoning_effort that it takes
    takes_max_tokens: bool = False  # as well as max_completion_tokens
    reasons_with_tools: bool = True  # if not, tools need reasoning_effort "none"
    paid_writes: bool = False
    shows_reasoning: bool = False  # as DeepSeek does: it wants it back, and knows only max_tokens
    window: int = 1_000_000
    max_output: int = 128_000


EFFORTS = ("low", "medium", "high")
LATEST = ChatModel(("none", *EFFORTS), reasons_with_tools=False, paid_writes=True)
CHAT_MODELS = dict.fromkeys(
    ["gpt-6", "gpt-6-sol", "gpt-6.1-terra", "gpt-5.6", "gpt-5.6-sol", "gpt-5.6-terra"], LATEST
) | {
    "my-deployment": LATEST,  # a gateway's name for one, which says nothing of its rules
    "gpt-5.5": ChatModel(("none", *EFFORTS)),
    "gpt-5": ChatModel(("minimal", *EFFORTS), window=272_000),
    "gpt-4.1": ChatModel(takes_max_tokens=True, max_output=32_768),
    "gpt-4o": ChatModel(takes_max_tokens=True, window=128_000, max_output=16_384),
    "deepseek-reasoner": ChatModel(takes_max_tokens=True, shows_reasoning=True, window=128_000),
}


def is_chat(body):
    """Whether a body is for Chat Completions. No model is served by both APIs, so its name tells."""
    return isinstance(body, dict) and str(body.get("model")) in CHAT_MODELS
