"""The models on offer, and how they differ. Any other name is retired or unknown."""

from collections import namedtuple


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
