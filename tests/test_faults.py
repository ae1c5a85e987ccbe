"""A full disk, a damaged index, and servers that restart or want credentials."""

import os
import random
import shutil
import subprocess
import threading
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import ConfigError, StoreError
from harness.store.databases import protocol
from harness.store.peers import replicas
from tests.backends import Gate, Redis
from tests.processes import PATIENCE, configure, output, started
from tests.support import chatter, eventually, exchange, holders, prose

SECRET = "Zq7xKw9Vb3Lm"
PAGE = 4096


def said(h):
    return [(turn.said_by("user"), turn.status) for turn in h.turns("s", user="ana")]


# A full disk


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="there is no device that is always full")
@pytest.mark.parametrize("buffering", ["", "1"])
def test_output_to_a_full_disk_is_named_in_a_line(server, monkeypatch, buffering):
    configure(server)
    monkeypatch.setenv("PYTHONUNBUFFERED", buffering)
    with Path("/dev/full").open("wb") as full, started("export", stdout=full) as process:
        assert process.wait(PATIENCE) == 1
    assert output() == "harness: No space left on device.\n"


class Disk:
    def __init__(self, folder):
        self.root, self._ballast = folder / "store", folder / "ballast"

    def fill(self, but=0):
        with suppress(OSError), self._ballast.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        os.truncate(self._ballast, self._ballast.stat().st_size - but)

    def free(self):
        self._ballast.unlink()


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("Mounting a small disk is not allowed here. Try: unshare -rm pytest")
    yield Disk(folder)
    subprocess.run(["umount", "--lazy", folder], check=True)


def until_full(h):
    """The turns that were acknowledged before one failed. A file may have had room set aside."""
    texts = []
    with pytest.raises(StoreError, match=r"(?i)is full|no space|disk full"):
        for number in range(1000):
            h.ask("s", text := f"Crate {number}. {prose(number, 300)}", user="ana")
            texts.append(text)
    return texts


@pytest.mark.parametrize("room", [0, 150_000])
def test_a_full_disk_is_named_and_writing_goes_on_once_there_is_room(disk, opened, room):
    owner, guest = (opened(memory={"root": disk.root}) for _ in range(2))
    texts = []
    for h in (owner, guest):
        h.ask("s", "The gate code is 4471.", user="ana")
        disk.fill(but=room)
        texts += until_full(h) + until_full(owner) + until_full(guest)
        assert "4471" in h.lookup("memory:s/block-001")
        with pytest.raises(StoreError) as kept:  # what it refers to must not keep the store open
            h.sparql("ASK {}")
        disk.free()
        assert h.ask("s", "Is there room?", user="ana") == "Noted." and kept.value
    guest.flush()
    stored = said(guest)
    assert [text for text, status in stored if status == "complete" and text in texts] == texts
    assert len(guest.search("room", user="ana")) >= 2
    for h in (guest, owner):
        h.close()
    assert said(opened(memory={"root": disk.root})) == stored


@pytest.mark.parametrize("room", [0, 60_000, 400_000])
def test_an_erasure_on_a_full_disk_says_so_and_is_finished_later(disk, opened, room):
    owner, guest = (opened(memory={"root": disk.root}) for _ in range(2))
    owner.record("s", exchange(f"Remember that my safe word is {SECRET}.") + chatter(60, 400), user="ana")
    owner.flush()
    disk.fill(but=room)
    with pytest.raises(StoreError, match=r"(?i)is full|no space|disk full"):
        guest.forget("memory:s/block-001")
    disk.free()
    guest.flush()
    if len(said(guest)) == 61:  # there was no room even to note it
        guest.forget("memory:s/block-001")
    assert owner.ask("s", "Is there room?", user="ana") == "Noted."
    assert len(said(guest)) == 61 and not holders(disk.root, SECRET)


# The index


def overwrite(file, pages, noise):
    with file.open("r+b") as opened:
        for page in pages:
            opened.seek(page * PAGE)
            opened.write(noise(PAGE))


def some_pages(file, pick, noise):
    overwrite(file, pick.sample(range(1, file.stat().st_size // PAGE), 3), noise)


DAMAGES = {
    "deleted": lambda file, pick: file.unlink(),
    "folder deleted": lambda file, pick: shutil.rmtree(file.parents[1]),
    "emptied": lambda file, pick: os.truncate(file, 0),
    "halved": lambda file, pick: os.truncate(file, file.stat().st_size // 2),
    "noise": lambda file, pick: overwrite(file, range(file.stat().st_size // PAGE), pick.randbytes),
    "noisy pages": lambda file, pick: some_pages(file, pick, pick.randbytes),
    "blank pages": lambda file, pick: some_pages(file, pick, bytes),
}


def tried(call, *arguments):
    """Damage that shows only in the middle of a search fails that one call."""
    try:
        return call(*arguments, user="ana")
    except StoreError as error:
        assert "was damaged, and is being rebuilt. Try again." in str(error)
        return call(*arguments, user="ana")


@pytest.mark.parametrize("running", [False, True], ids=["closed", "running"])
def test_a_damaged_index_is_rebuilt(opened, store, running):
    with opened() as h:
        h.record("s", exchange("The gate code is 4471.") + chatter(30), user="ana")
    for seed, (name, damage) in enumerate(DAMAGES.items()):
        (file,) = store["root"].rglob("*.sqlite3")
        if not running:
            damage(file, random.Random(seed))
        with opened() as h:
            if running:
                assert tried(h.search, "gate")
                damage(file, random.Random(seed))
            assert tried(h.ask, f"s{seed}", f"Is crate x{seed} by the kiln or the loom?") == "Noted.", name
            assert "4471" in tried(h.search, "gate code")[0].text, name
            assert f"x{seed}" in tried(h.search, f"x{seed}")[0].text, name


# Servers that restart


@pytest.fixture(params=["oxigraph", "redis"])
def backend(request):
    return request.getfixturevalue(request.param)


replica = pytest.mark.parametrize("store", ["replica"], indirect=True)


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(replicas, "LIFE", 500)


@replica
def test_a_brief_restart_goes_unnoticed(short_leases, opened, server, backend, monkeypatch):
    for module in (protocol, replicas):
        monkeypatch.setattr(module, "PATIENCE", 60)  # however slowly it starts
    h, restarts = opened(), []

    def restart(request=None):
        backend.kill()
        restarts.append(threading.Timer(0.2, backend.start))
        restarts[-1].start()
        return "Noted."

    h.ask("s", "Before.", user="ana")
    restart()
    h.ask("s", "Between.", user="ana")
    restarts[-1].join()
    server.script(restart)
    h.ask("s", "During.", user="ana")
    restarts[-1].join()
    h.flush()
    assert said(h) == [("Before.", "complete"), ("Between.", "complete"), ("During.", "complete")]
    assert not h.sessions()[0].pending


@replica
def test_a_long_outage_is_named_and_then_all_goes_on(short_leases, opened, server, backend, monkeypatch):
    for module in (protocol, replicas):
        monkeypatch.setattr(module, "PATIENCE", 0.3)
    h = opened(batch={"flush_interval_seconds": 0.5})
    h.ask("s", "Before.", user="ana")
    server.script(lambda request: backend.kill() or "Lost.")
    for text in ("During.", "Between."):
        with pytest.raises(StoreError, match=f"at {backend.url}.* does not answer. Start it"):
            h.ask("s", text, user="ana")
    backend.start()
    h.ask("s", "After.", user="ana")
    assert eventually(lambda: not h.sessions()[0].pending, 90)  # unasked
    assert said(h) == [("Before.", "complete"), ("During.", "failed"), ("After.", "complete")]
    assert h.search("during", user="ana")


# Credentials


@pytest.mark.parametrize("secret", ["ana:pass word", "a-token"])
def test_a_graph_server_that_wants_credentials(opened, oxigraph, monkeypatch, tmp_path, secret):
    wanted = f"Basic {b64encode(secret.encode()).decode()}" if ":" in secret else f"Bearer {secret}"
    with Gate(oxigraph.url, wanted) as gate:
        bare = {"root": tmp_path / "store", "l0_graph_endpoint": gate.url}
        named = bare | {"graph_credentials_env": "GRAPH_LOGIN"}
        with pytest.raises(StoreError, match=r"401 Unauthorized. .*memory.graph_credentials_env"):
            opened(memory=bare)
        with pytest.raises(ConfigError, match="Set GRAPH_LOGIN"):
            opened(memory=named)
        monkeypatch.setenv("GRAPH_LOGIN", f"{secret}-not")
        with pytest.raises(StoreError, match=r"401 Unauthorized. Check GRAPH_LOGIN") as refusal:
            opened(memory=named)
        assert secret not in str(refusal.value)
        monkeypatch.setenv("GRAPH_LOGIN", secret)
        with opened(memory=named) as h:
            h.ask("s", "Hello.", user="ana")
            assert h.sparql("SELECT ?t { ?t a mem:Turn }", user="ana") == [{"t": "memory:s/block-001"}]


def test_a_redis_that_wants_a_password(short_leases, opened, oxigraph, monkeypatch, tmp_path):
    with Redis(tmp_path / "redis", "--requirepass", "sesame") as redis:
        bare = {"root": tmp_path / "store", "l0_graph_endpoint": oxigraph.url, "redis_url": redis.url}
        named = bare | {"redis_password_env": "REDIS_LOGIN"}
        with pytest.raises(StoreError, match=r"password. Check memory.redis_password_env"):
            opened(memory=bare)
        with pytest.raises(ConfigError, match="Set REDIS_LOGIN"):
            opened(memory=named)
        monkeypatch.setenv("REDIS_LOGIN", "barley")
        with pytest.raises(StoreError, match=r"password. Check REDIS_LOGIN"):
            opened(memory=named)
        monkeypatch.setenv("REDIS_LOGIN", "sesame")
        with opened(memory=named) as h:
            assert h.ask("s", "Hello.") == "Noted."


def test_a_redis_database_that_is_no_number_is_not_taken_for_the_first(opened, oxigraph, redis):
    url = f"redis://{urlsplit(redis.url).netloc}/db1"
    with pytest.raises(ConfigError, match="number of a database"):
        opened(memory={"l0_graph_endpoint": oxigraph.url, "redis_url": url})
