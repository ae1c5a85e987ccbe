"""Backing up a store that is in use, and restoring it."""

import asyncio
import errno
import json
import shutil
import signal
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness import AsyncHarness, Harness, InputError, StoreError
from harness.cli import main
from harness.store import audit
from harness.store.backups import copying
from harness.store.backups.manifest import NAME
from harness.store.databases.embedded import Embedded
from tests.processes import PATIENCE, configure, started
from tests.support import chatter, exchange
from tests.test_export import busy_store, state

SECRET = "The vault opens with zanzibar-4471."
FOLDED = {"max_history_summaries": 4}


def small(h):
    h.record("s", exchange(SECRET) + chatter(2), user="ana")
    h.remember("I prefer tea.", user="ana", pin=True)
    h.flush()
    return h


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def holds(folder, word):
    return any(word.encode() in data for data in files(folder).values())


def dying_at(module, name):
    """For `started`: the process is killed as it calls that function."""
    return f"import os, {module} as m\nm.{name} = lambda *a, **k: os.kill(os.getpid(), 9)"


@pytest.fixture
def restored(opened, tmp_path):
    def restore(folder="backup"):
        Harness.restore(folder, memory=(memory := {"root": tmp_path / "restored"}))
        return opened(memory=memory, context=FOLDED)

    return restore


@pytest.fixture
def backup(opened, tmp_path):
    """Of another store than the test's."""
    with small(opened(memory={"root": tmp_path / "source"})) as source:
        return Path(source.backup("backup").folder)


@pytest.mark.parametrize("store", ["guest", "server"], indirect=True)
def test_everything_comes_back_though_the_store_is_gone(opened, server, store, restored):
    h = busy_store(opened, server)
    for user, home in (("ana", "ana"), (None, "only-files")):
        (store["root"] / "users" / home).mkdir(exist_ok=True)
        with (store["root"] / "users" / home / "MEMORY.md").open("a") as file:
            file.write(f"- Written by hand, for {user}.\n")
    before, identity = state(h), h._workspace.graph.setting("id")
    made = h.backup("backup")
    h.forget("memory:~ana")
    h.close()
    shutil.rmtree(store["root"])
    kept = files("backup")

    again = restored()
    assert state(again) == before and not list(audit.faults(again._workspace.graph))
    assert again._workspace.graph.setting("id") == identity  # by which the proxy knows its callers
    assert holds(again.config.memory.root / "users/only-files", "by hand")
    assert not again.sparql("SELECT * { ?notebook mem:memoryFile|mem:userFile ?text }")
    assert files("backup") == kept and made.size == sum(map(len, kept.values())) - len(
        kept[Path("backup", NAME)]
    )
    paths = [Path("backup"), *Path("backup").rglob("*"), *(again.config.memory.root / "users").rglob("*")]
    assert not [path for path in paths if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("store", ["replica"], indirect=True)
def test_a_server_gets_the_pinned_files_for_every_replica(backup, store, opened, tmp_path):
    Harness.restore(backup, memory=store)
    source, replica = (opened(memory=m) for m in ({"root": tmp_path / "source"}, store | {"root": "other"}))
    assert state(replica) == state(source) and holds("other/users", "I prefer tea.")
    with pytest.raises(StoreError, match="is in use"):
        Harness.restore(backup, memory=store)


def test_an_empty_store_does_not_pass_for_backed_up(h):
    with pytest.raises(StoreError, match="is empty"):
        h.backup("nothing")
    assert not Path("nothing").exists()


def test_it_shares_no_file_with_the_store(h, store):
    small(h).backup("backup")
    assert {path.stat().st_nlink for path in files("backup")} == {1}
    h.forget("memory:s/block-001")
    assert not holds(store["root"], "zanzibar")


def test_a_backup_among_writers_is_whole(h, opened, restored):
    other, stop, acknowledged = opened(), threading.Event(), []

    def write():
        while not stop.is_set():
            acknowledged.extend(
                other.record("s", exchange(f"I live in Town{len(acknowledged)}."), user="ana")
            )

    small(h)
    (writer := threading.Thread(target=write)).start()
    try:
        earlier = len(acknowledged) + 3
        h.backup("backup")
    finally:
        stop.set()
        writer.join()
    again = restored()
    assert len(again.turns("s", user="ana")) >= earlier and not list(audit.faults(again._workspace.graph))


@pytest.mark.parametrize("store", ["server"], indirect=True)
@pytest.mark.parametrize("kept", [64, 2], ids=["announced", "more than the journal keeps"])
def test_what_is_written_while_a_server_is_read_is_in_the_backup(h, opened, restored, monkeypatch, kept):
    monkeypatch.setattr("harness.store.databases.journal.KEPT", kept)
    h.record("s", exchange("I live in Oslo."), user="ana")
    h.flush()
    other, begin = opened(), copying.TenantCopy.begin

    def interrupted(copy):
        begin(copy)
        other.record("new", exchange("I live in Bergen now."), user="ana")
        other.flush()
        other.remember("I prefer tea.", user="ana", pin=True)

    monkeypatch.setattr(copying.TenantCopy, "begin", interrupted)
    h.backup("backup")
    again = restored()
    assert set(again.dataset().quads()) == set(h.dataset().quads()) and len(again.sessions()) == 2


def test_a_line_that_is_pinned_during_the_snapshot_comes_with_its_note(h, restored, monkeypatch):
    snapshot, lines = Embedded.snapshot, ["I prefer coffee on Sundays."]

    def interrupted(db, folder):
        snapshot(db, folder)
        if lines:
            h.remember(lines.pop(), user="ana", pin=True, tags=["kept"])

    monkeypatch.setattr(Embedded, "snapshot", interrupted)
    small(h).backup("backup")
    assert ("kept",) in [note.tags for note in restored().notes(user="ana", tier="pinned")]


def test_a_half_done_erasure_is_finished_first(h, restored):
    workspace = small(h)._workspace
    workspace.erasures.begin("memory:s/block-001", workspace.graph.tenant("~ana"), ["~ana"])
    h.backup("backup")
    assert not holds("backup", "zanzibar") and len(restored().turns("s", user="ana")) == 2


@pytest.mark.parametrize(
    ("folder", "complaint"),
    [
        ("full", "is not empty"),
        ("full/notes.txt", "is a file"),
        ("full/notes.txt/below", "Cannot write"),
        ("../store/backups", "overlaps"),
        ("link/backups", "overlaps"),
        ("..", "overlaps"),
        ("nul\0", "cannot be the name"),
    ],
)
def test_a_folder_that_will_not_do_is_refused(h, store, folder, complaint):
    h.record("s", chatter(1))
    Path("full").mkdir()
    Path("full/notes.txt").write_text("Mine.")
    Path("link").symlink_to(store["root"])
    with pytest.raises((InputError, StoreError), match=complaint):
        h.backup(folder)
    assert files("full") == {Path("full/notes.txt"): b"Mine."} and not Path("link/backups").exists()


def test_a_full_disk_leaves_nothing(h, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    small(h)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(StoreError, match=r"Cannot write .*backup.*: No space left"):
        h.backup("backup")
    assert not list(Path("backup").iterdir())


def test_a_backup_that_was_killed_passes_for_none_and_can_be_made_again(h, server, store, restored):
    configure(server, f"memory = {inline(store)}")
    small(h)
    with started("backup", "backup", "--config", "config.toml", first=dying_at("os", "fsync")) as process:
        assert process.wait(PATIENCE) == -signal.SIGKILL
    Path("config.toml").unlink()
    with pytest.raises(InputError, match="was never finished"):
        restored()
    h.backup("backup")
    assert SECRET in restored().lookup("memory:s/block-001")


def inline(table):
    return "{" + ", ".join(f'{key} = "{value}"' for key, value in table.items()) + "}"


def edit_manifest(backup, change):
    (backup / NAME).write_text(json.dumps(change(json.loads((backup / NAME).read_text()))))


def flip(path):
    data = path.read_bytes()
    path.write_bytes(data[:9] + bytes([data[9] ^ 1]) + data[10:])


def test_what_is_not_a_sound_backup_is_refused_and_nothing_changes(backup):
    harms = [
        (shutil.rmtree, "not a backup: there is no such folder"),
        (lambda b: (b / NAME).unlink(), f"not a backup: it has no {NAME}"),
        (lambda b: (b / NAME).write_text('{"form'), "is not a manifest"),
        (lambda b: (b / NAME).write_text("[]"), "is not a manifest"),
        (lambda b: edit_manifest(b, lambda m: m | {"files": {}}), f"damaged: {NAME} has changed"),
        (lambda b: edit_manifest(b, lambda m: {"format": 99}), "has format 99.*Upgrade harness"),
        (lambda b: flip(next(b.glob("graph/*.sst"))), r"damaged: graph/\d+.sst has changed"),
        (lambda b: (b / "users/ana/USER.md").unlink(), "damaged: users/ana/USER.md is missing"),
    ]
    for number, (harm, complaint) in enumerate(harms):
        harm(copy := Path(shutil.copytree(backup, f"copy-{number}")))
        before = files(copy)
        with pytest.raises(InputError, match=complaint):
            Harness.restore(copy, memory={"root": "new"})
        assert files(copy) == before and not Path("new").exists()
    with pytest.raises(InputError, match="overlaps"):
        Harness.restore(backup, memory={"root": backup / "store"})


@pytest.mark.parametrize("store", ["embedded", "server"], indirect=True)
def test_a_store_that_is_in_use_or_holds_anything_is_refused(backup, store, opened):
    def refused(complaint):
        with pytest.raises(StoreError, match=complaint):
            Harness.restore(backup, memory=store)

    owner, guest = opened(), opened()
    owner.close()
    refused("is in use")
    guest.close()
    (mine := store["root"] / "users/bob/USER.md").parent.mkdir(parents=True)
    mine.write_text("- I am Bob.")
    refused("has users' files")
    with opened() as h:
        h.record("his", exchange("Hello."))
    refused("is not empty")
    assert [each.name for each in opened().sessions()] == ["his"] and mine.read_text() == "- I am Bob."


@pytest.mark.parametrize("store", ["embedded", "server"], indirect=True)
def test_a_restore_that_was_killed_can_be_run_again_even_from_another_backup(backup, store, opened, server):
    with opened(memory={"root": "another"}) as another:
        another.record("his", exchange("Hello."), user="bob")
        another.remember("I prefer milk.", user="bob", pin=True)
        another.backup("first")
    configure(server, f"memory = {inline(store)}")
    last_step = dying_at("harness.upkeep.restoring", "remove_earlier")
    with started("restore", "first", "--config", "config.toml", first=last_step) as process:
        assert process.wait(PATIENCE) == -signal.SIGKILL
    Path("config.toml").unlink()
    with pytest.raises(StoreError, match="has not finished"):
        opened()
    Harness.restore(backup, memory=store)
    h = opened()
    assert [each.name for each in h.sessions()] == ["s"] and not holds(store["root"], "milk")
    assert not h.sparql("SELECT * { ?s ?p ?o FILTER CONTAINS(STR(?s), 'bob') }")


def test_no_index_from_before_a_restore_is_used_or_kept(opened, tmp_path):
    memory = {"root": tmp_path / "own", "l1_session_store": tmp_path / "index"}
    with small(opened(memory=memory)) as h:
        h.backup("backup")
        h.record("s", exchange("The locker is in Timbuktu."), user="ana")
    shutil.rmtree(memory["root"])
    shutil.copytree(tmp_path / "index", "replica's index")
    Harness.restore("backup", memory=memory)
    assert not holds(tmp_path / "index", "Timbuktu")
    h = opened(memory=memory | {"l1_session_store": "replica's index"})
    assert not h.search("Timbuktu", user="ana") and h.search("zanzibar", user="ana")
    h.forget("memory:s/block-001")
    assert not holds("replica's index", "zanzibar")


def test_the_commands_and_the_async_door(server, capsys):
    configure(server)
    assert main(["remember", "I prefer tea.", "--pin"]) == 0 and capsys.readouterr()
    assert main(["backup", "backup", "--json"]) == 0
    made = json.loads(capsys.readouterr().out)
    assert made["folder"] == str(Path("backup").resolve()) and made["size"]
    assert main(["restore", "backup"]) == 1 and "is not empty" in capsys.readouterr().err

    async def again():
        used = await AsyncHarness.restore("backup", memory={"root": "new"})
        async with AsyncHarness.open(memory={"root": "new"}) as h:
            return used, await h.backup("second"), await h.reindex()

    used, second, reindexed = asyncio.run(again())
    assert datetime.fromisoformat(made["at"]) == used.at < second.at < datetime.now(UTC)
    assert reindexed.notebooks == 1
    configure(server, 'memory.root = "third"')
    assert main(["restore", "second"]) == 0 and "Restored the backup of" in capsys.readouterr().out
    assert holds("third/users", "I prefer tea.")
