"""Settings, and the approval that a file in the current folder needs."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from harness import ConfigError, Harness
from harness.config import Config, load
from harness.config.loading import user_file
from harness.files import packaged


def written(text, path="config.toml"):
    (file := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def test_the_shipped_file_shows_the_defaults():
    config = load(packaged("config.toml"))
    assert replace(config, source=None, memory=replace(config.memory, root=Config().memory.root)) == Config()


def test_where_the_config_comes_from(tmp_path):
    assert load().memory.root.is_relative_to(tmp_path / "home")
    written('provider.default_model = "users"', user_file())
    assert load().provider.default_model == "users"
    written('\ufeff[provider]\r\n\r\ndefault_model = "here"\r\n')
    assert (load().provider.default_model, load().memory.root) == ("here", Path.cwd() / "data")
    named = written('memory.l1_session_store = "./state"', "project/c.toml")
    assert load(named).memory.l1_session_store == Path.cwd() / "project" / "state"
    assert load(None, {"provider": {"max_retries": 7}}).provider.default_model == "here"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("context.budget.max_input_token = 5", "Did you mean context.budget.max_input_tokens?"),
        ("context.max_input_tokens = 5", "Did you mean context.budget.max_input_tokens?"),
        ("[provder]", "provder is not a setting. Did you mean provider?"),
        ('context.history_mode = "summary"', "Did you mean summary_with_iri?"),
        ('context.budget.trim_strategy = "rollup"', "Did you mean roll_up?"),
        ('context.budget.token_ratio = "Auto"', "Did you mean auto?"),
        ('context.recent_turns = "10"', "must be a whole number of at least 0"),
        ("memory.batch.window_size = 0", "at least 1"),
        ("memory.batch.window_size = true", "a whole number"),
        ("provider.timeout_seconds = nan", "a number"),
        ('provider.base_url = "localhost:8080"', "must be a URL"),
        ('provider.api_key_env = "sk-made-up"', "not the key"),
        (
            'prompt.order = ["current_user", "dynamic_system", "history_summary", "fixed_system"]',
            "at the head",
        ),
        ('prompt.attention.fixed_position = "tail"', 'must be "head"'),
        ('prompt.fixed_system = "gone.md"', "gone.md: No such file"),
        ("provider = 3", "must be a table"),
        ("[provider", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        Harness.open(written(text))


def test_a_wrong_slot_in_a_prompt_file_is_named():
    written("{{blackbord}}", "dynamic.md")
    with pytest.raises(ConfigError, match=re.escape("uses {{blackbord}}, but can use {{blackboard}}")):
        Harness.open(written('prompt.dynamic_system = "dynamic.md"'))


@pytest.mark.parametrize(
    "reach",
    [
        'provider.base_url = "https://gateway.example/api"',
        'provider.base_url = "http://localhost.example"',
        'provider.base_url = "http://api.anthropic.com"',
        'prompt.fixed_system = "../private.md"',
        'prompt.fixed_system = "link.md"',
        'memory.root = "../elsewhere"',
    ],
)
def test_a_file_that_merely_lies_here_needs_approval_once(reach):
    Path("link.md").symlink_to("../private.md")
    file = written(reach)
    with pytest.raises(ConfigError, match="approve it once"):
        load()
    assert load(file) == load()
    written('provider.base_url = "https://another.example"')
    with pytest.raises(ConfigError, match=r"another\.example"):
        load()


def test_loopback_and_its_own_folder_need_none():
    written('provider.base_url = "http://127.0.0.1:8080"\nprompt.fixed_system = "prompts/mine.md"')
    assert load().provider.base_url == "http://127.0.0.1:8080"
