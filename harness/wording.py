"""The words that are said to the model, from `prompts/` or the user's own files."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from harness.config.schema import Prompt
from harness.errors import ConfigError
from harness.files import packaged, read_text, read_toml

_SLOT = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def fill(template: str, **values: object) -> str:
    """Fill each {{slot}} in one pass, so that a value is never read as a template."""
    return _SLOT.sub(lambda slot: str(values[slot[1]]), template)


@dataclass(frozen=True)
class Wording:
    fixed_system: str
    dynamic_system: str
    summariser: str
    reviewer: str
    phrases: dict[str, str]

    def say(self, phrase: str, /, **values: object) -> str:
        return fill(self.phrases[phrase], **values)

    @classmethod
    def load(cls, prompt: Prompt) -> "Wording":
        folder = packaged("prompts")
        slots = ("pinned", "blackboard")
        dynamic = _template(prompt.dynamic_system or folder / "dynamic_system.md", set(slots))
        dynamic += "".join(f"\n{{{{{slot}}}}}" for slot in slots if slot not in _SLOT.findall(dynamic))
        phrases = read_toml(folder / "wording.toml")
        if prompt.wording:
            phrases |= _own_phrases(prompt.wording, phrases)
        return cls(
            fixed_system=read_text(prompt.fixed_system or folder / "fixed_system.md").strip(),
            dynamic_system=dynamic,
            summariser=_template(
                prompt.summariser or folder / "summariser.md", {"iri_field", "summary_field"}
            ),
            reviewer=read_text(prompt.reviewer or folder / "reviewer.md").strip(),
            phrases=phrases,
        )


def _template(path: Path, slots: set[str]) -> str:
    return _checked(read_text(path).strip(), slots, str(path))


def _own_phrases(path: Path, defaults: dict[str, str]) -> dict[str, str]:
    phrases = read_toml(path)
    for name, phrase in phrases.items():
        if name not in defaults:
            (nearest,) = difflib.get_close_matches(name, defaults, n=1, cutoff=0)
            raise ConfigError(f"{path}: {name} is not a phrase. Did you mean {nearest}?")
        if not isinstance(phrase, str) or not _SLOT.sub("", phrase).strip():
            raise ConfigError(f"{path}: {name} must be a string with some words in it.")
        _checked(phrase, set(_SLOT.findall(defaults[name])), f"{path}: {name}")
    return phrases


def _checked(template: str, slots: set[str], where: str) -> str:
    if unknown := sorted(set(_SLOT.findall(template)) - slots):
        offered = ", ".join(f"{{{{{slot}}}}}" for slot in sorted(slots)) or "no slots"
        raise ConfigError(f"{where} uses {{{{{unknown[0]}}}}}, but can use {offered}.")
    return template
