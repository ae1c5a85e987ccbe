import gc
import os
import shutil
import signal
from contextlib import closing, nullcontext

import pytest
from hypothesis import HealthCheck, settings

from harness import Harness
from harness.config import load
from harness.config.schema import Memory
from harness.store.opening import open_graph
from tests.backends import Oxigraph, Redis
from tests.standin import StandIn
from tests.support import KEY, merged

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Under `nohup`, or in the background, these are ignored, and the tests' processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Most tests make a store, and on a disk most of that time goes in waiting for syncs.
RAM = "/dev/shm"
if os.access(RAM, os.W_OK) and shutil.disk_usage(RAM).free > 4 << 30:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", RAM)


def pytest_addoption(parser):
    kinds = "embedded", "guest", "server", "replica"
    parser.addoption("--store", choices=kinds, default="embedded", help="where the tests keep their graphs")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The SDKs that the tests import are large, and searching them for garbage takes seconds."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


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
def oxigraph(tmp_path):
    with Oxigraph(tmp_path / "oxigraph") as backend:
        yield backend


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path / "redis") as backend:
        yield backend


@pytest.fixture
def store(request, tmp_path):
    """The settings of this test's store. A test may name its kinds, by parametrising this indirectly."""
    kind, memory = getattr(request, "param", request.config.option.store), {"root": tmp_path / "store"}
    if kind in ("server", "replica"):
        memory["l0_graph_endpoint"] = request.getfixturevalue("oxigraph").url
    if kind == "replica":
        memory["redis_url"] = request.getfixturevalue("redis").url
    with closing(open_graph(Memory(**memory))) if kind == "guest" else nullcontext():
        yield memory


@pytest.fixture
def opened(request, server, store):
    """Open a harness on this test's store and stand-in. `budget` and `batch` reach the nested tables."""
    harnesses = []
    for backend in {"oxigraph", "redis"}.intersection(request.fixturenames):
        request.getfixturevalue(backend)  # now, so that it outlives the harnesses

    def open_(*, budget=None, batch=None, door=Harness, embedder=None, **tables):
        base = {
            "provider": {"base_url": server.url, "api_key_env": "STANDIN_KEY", "max_retries": 0},
            "models": {"embedding": "none"},
            "context": {"budget": budget or {}},
            "memory": ({} if "root" in tables.get("memory", {}) else store)
            | {"batch": {"use_model": False} | (batch or {})},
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
