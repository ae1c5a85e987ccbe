import os

import pytest
from hypothesis import HealthCheck, settings

from harness import Harness
from harness.config import load
from tests.standin import StandIn
from tests.support import KEY, merged

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's keys, config or data."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "HARNESS_OWNER_TOKEN", "HARNESS_PROXY_TOKEN")):
            monkeypatch.delenv(name)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home" / name.lower()))
    monkeypatch.setenv("STANDIN_KEY", KEY)
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")


@pytest.fixture
def server():
    with StandIn() as standin:
        yield standin


@pytest.fixture
def opened(server, tmp_path):
    """Open a harness on this test's store and stand-in. `budget` and `batch` reach the nested tables."""
    harnesses = []

    def open_(*, budget=None, batch=None, door=Harness, embedder=None, **tables):
        base = {
            "provider": {"base_url": server.url, "api_key_env": "STANDIN_KEY", "max_retries": 0},
            "models": {"embedding": "none"},
            "context": {"budget": budget or {}},
            "memory": {"root": tmp_path / "store", "batch": {"use_model": False} | (batch or {})},
        }
        settings = merged(base, tables)
        harness = Harness(load(None, settings), embedder=embedder) if embedder else door.open(**settings)
        harnesses.append(getattr(harness, "sync", harness))
        return harness

    yield open_
    for harness in harnesses:
        harness.close()


@pytest.fixture
def h(opened):
    return opened()
