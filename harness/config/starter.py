"""Writing a first config file."""

import re
import shutil
from pathlib import Path

from harness.config.loading import load
from harness.errors import ConfigError
from harness.files import packaged, read_text
from harness.messages import mend, to_json


def write(file: Path, *, base_url: str | None, model: str | None, prompts: bool) -> None:
    text = read_text(packaged("config.toml"))
    for key, value in (("base_url", base_url), ("default_model", model)):
        if value is not None:
            before, after = re.split(rf'(?m)^{key} = "[^"]*"', text)
            text = f"{before}{key} = {to_json(mend(value))}{after}"
    folder = file.parent / "prompts"
    if taken := next((path for path in (file, folder)[: 1 + prompts] if path.exists()), None):
        raise ConfigError(f"{taken} exists already. Edit it, or remove it first.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if prompts:
            shutil.copytree(packaged("prompts"), folder)
            text = re.sub(r'(?m)^# (?=\w+ = "\./prompts/)', "", text)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {file}: {error.strerror}.") from None
    try:
        load(file)  # which checks it, and approves it: its user has just asked for it
    except ConfigError:
        file.unlink()
        if prompts:
            shutil.rmtree(folder)
        raise
