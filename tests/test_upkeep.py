"""The doctor on stores that were damaged in each way, and rebuilding the index."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from pyoxigraph import NamedNode

from harness import StoreError, iri
from harness.cli import main
from harness.errors import EmbedderError
from harness.scope import Scope
from harness.store import audit
from harness.store.change import Change
from harness.store.databases.embedded import Embedded
from harness.store.index.file import ShelfFile
from harness.store.tenant import Tenant
from harness.upkeep import checkup
from tests.processes import configure
from tests.support import chatter, exchange
from tests.test_embedding import Letters
from tests.test_export import busy_store

WORK = "memory:work%2F1"


def checks(h):
    return {check.name: check for check in checkup.examine(h.config)}


def failed(h):
    return {name: check.detail for name, check in checks(h).items() if check.outcome == "failed"}


def commit(h, change):
    change.news = None
    h._workspace.graph.tenant("~ana").commit(change)


def index_file(h, notebook="~ana"):
    return h._workspace.index.path(iri.key(notebook))


def harms(h):
    """Each is a node, the properties that it gets (None removes it), and what the doctor then says."""

    def one(pattern):
        return min(row["it"] for row in h.sparql(f"SELECT ?it {{ {pattern} }}", user="ana"))

    turn, lost = f"{WORK}/block-003", NamedNode(f"{WORK}/block-099")
    note, roll_up = one("?it mem:supersededBy ?newer"), one("?it a mem:RollUp")
    entity, batch, result = one("?it a mem:Entity"), one("?it a mem:Batch"), one("?it a mem:ToolResult")
    frame = json.loads(one(f"<{WORK}> mem:frame ?it"))
    line = {"first": 99, "last": 99, "text": ""}
    for node, name in [
        *((turn, name) for name in ("parent", "session", "mentions", "lookedUp")),
        *((note, name) for name in ("wasDerivedFrom", "latestSource", "supersededBy", "subject", "object")),
        *((node, "wasDerivedFrom") for node in (roll_up, entity, batch)),
        (result, "turn"),
    ]:
        yield node, {name: lost}, f"{node} has the {name} {lost.value}, which is not there"
    yield turn, {"lookedUp": NamedNode(f"{WORK}/block-002/result-1")}, f"{turn} has the lookedUp"
    yield turn, {"parent": "not an IRI"}, f"{turn} has the parent not an IRI"
    yield turn, None, f"{turn} is missing"
    yield turn, {"summary": None}, f"{turn} has no summary"
    for properties in ({"messages": '[{"role": "us'}, {"storedAt": "once"}, {"type": None}):
        yield turn, properties, f"{turn} cannot be read"
    yield note, {"statedAt": None}, f"{note} cannot be read"
    yield entity, {"label": None}, f"{entity} has no label"
    yield roll_up, {"lastTurn": 99}, f"{roll_up} has the range"
    yield WORK, {"frame": "{"}, f"{WORK} has a frame that cannot be read"
    for part in ({"folds": [[line]]}, {"start": 100}, {"notes": [[lost.value, ""]]}):
        yield WORK, {"frame": json.dumps(frame | part)}, f"{WORK} has a frame with {lost.value}"
    yield WORK, None, f"{WORK} is missing"
    yield "memory:~ana", None, "memory:~ana is missing"


def test_each_fault_is_named(opened, server):
    h = busy_store(opened, server)
    assert {check.outcome for check in checks(h).values()} == {"ok"}
    graph = h._workspace.graph
    for node, properties, complaint in list(harms(h)):
        repair, harm = Change([(node, None, None)], graph.db.facts([node])), Change()
        harm.set(node, properties) if properties else harm.remove(node)
        commit(h, harm)
        assert any(complaint in str(fault) for fault in audit.faults(graph)), complaint
        commit(h, repair)


@pytest.mark.parametrize("store", ["server"], indirect=True)
def test_the_first_few_are_told(h):
    h.record("s", chatter(13, words=7), user="ana")
    h.flush()
    assert not failed(h)
    commit(h, Change([(iri.turn("s", number), None, None) for number in range(2, 13, 2)]))
    found = checks(h)
    assert (found["graph"].outcome, found["index"].outcome) == ("failed", "skipped")
    assert found["graph"].detail.startswith("memory:s/block-002 is missing; memory:s/block-004 is missing;")
    assert found["graph"].detail.endswith("memory:s/block-010 is missing; and more.")


def test_what_was_erased_is_no_fault(h):
    h.record("old", exchange("I live in Oslo."), user="ana")
    h.record("s", exchange("We decided to use PostgreSQL.") + chatter(2), user="ana")
    note = h.remember("I prefer tea.", user="ana")
    h.flush()
    erased, change = [note.iri, "memory:old", "memory:s/block-001"], Change()
    seen = [*erased, "memory:old/block-001", "memory:s/block-001/result-1", "memory:s/blocks-001-002"]
    change.add("memory:s/block-003", {"lookedUp": list(map(NamedNode, seen))})
    commit(h, change)
    for target in erased:
        h.forget(target)
    assert not failed(h)


def test_there_are_no_false_alarms_beside_a_process_that_writes_and_erases(h):
    def work():
        for number in range(4):
            h.record(f"s{number}", exchange(f"I live in Town{number}.") + chatter(2), user="ana")
            h.flush()
            h.forget(f"memory:s{number}" + "/block-001" * (number % 2))

    (worker := threading.Thread(target=work)).start()
    seen = []
    while worker.is_alive():
        seen.append(checks(h))
    assert {check.outcome for each in seen for check in each.values()} == {"ok"}
    assert {each["index"].detail for each in seen} == {"sound and complete"}


@pytest.mark.parametrize("session", [None, "s"])
def test_an_import_leaves_nothing_dangling_at_any_moment(h, opened, monkeypatch, session):
    h.record("old", exchange("Always answer in English. I work at Initech."), user="ana")
    h.record("s", exchange("I live in Oslo. I work at Hooli.") + chatter(12), user="ana")
    h.record("new", exchange("I live in Bergen now."), user="ana")
    h.flush()
    h.ask("s", "Hello.", user="ana")
    h.export("x.jsonl", session=session, user="ana")
    empty, write, seen = opened(memory={"root": "empty"}), Tenant.commit, []

    def audited(tenant, change):
        write(tenant, change)
        seen.append(list(audit.faults(empty._workspace.graph)))

    monkeypatch.setattr(Tenant, "commit", audited)
    empty.import_file("x.jsonl", user="ana")
    assert len(seen) > 3 and not any(seen)
    assert any(note.superseded_by for note in empty.notes(user="ana"))


def run_sql(*statements):
    def harm(path):
        with closing(sqlite3.connect(path)) as db, db:
            for statement in statements:
                db.execute(statement)

    return harm


def scribble(path):
    with path.open("r+b") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 4096)


def test_an_unsound_index_is_rebuilt(opened):
    with opened() as h:
        h.record("s", chatter(20) + exchange("The gate code is 4471."), user="ana")
        path = index_file(h)
    for harm in (
        Path.unlink,
        lambda path: path.write_bytes(b"not a database" * 100),
        scribble,
        run_sql("DELETE FROM texts WHERE id = 3"),
        run_sql("DELETE FROM turns WHERE turn = 21"),
        run_sql("DELETE FROM passages WHERE number = 21", "DELETE FROM texts WHERE id >= 40"),
    ):
        with opened() as owner:  # so that the doctor finds the index as far along as the graph
            owner.search("gate", user="ana")
            owner._workspace.index.close()
            harm(path)
            assert checks(owner)["index"].detail.endswith("rebuilt: 1")
            assert checks(owner)["index"].detail == "sound and complete"
            assert "4471" in owner.search("gate code", user="ana")[0].text


def test_an_erasure_that_cannot_be_finished_is_a_fault(h, monkeypatch):
    def full(db):
        raise StoreError("The disk is full.")

    h.record("s", chatter(2), user="ana")
    with monkeypatch.context() as patch:
        patch.setattr(Embedded, "scrub", full)
        with pytest.raises(StoreError):
            h.forget("memory:s/block-001")
        assert failed(h) == {"erasures": "An erasure is unfinished. The disk is full."}
    assert checks(h)["erasures"].detail == "none is unfinished"


def test_a_folder_that_others_can_reach_is_a_fault(h, store):
    h.remember("I prefer tea.", user="ana", pin=True)
    root = store["root"]
    (root / "users").chmod(0o755)
    assert not failed(h)
    root.chmod(0o755)
    assert failed(h)["privacy"].endswith(f"chmod 700 {root / 'users'}")
    root.chmod(0o777)
    assert "can write" in failed(h)["privacy"]


@pytest.mark.parametrize("store", ["replica"], indirect=True)
def test_servers_that_do_not_answer_are_named(opened, oxigraph, redis):
    (h := opened()).close()
    redis.kill()
    assert list(failed(h)) == ["redis"] and checks(h)["server"].outcome == "ok"
    oxigraph.kill()
    assert all("does not answer" in failed(h)[name] for name in ("server", "redis"))


def test_reindexing_brings_back_words_and_vectors_and_removes_strays(opened):
    other, heard = opened(), []
    other.record("s", exchange("The gate code is 4471.") + chatter(3), user="ana")
    other.record("loose", chatter(2))
    run_sql("UPDATE texts SET text = 'wrong'")(index_file(other))
    assert other.search("gate", user="ana")[0].text == "wrong"
    with closing(ShelfFile(index_file(other, "nobody"))) as stray:
        stray.create("nobody")

    def progress(done, total):
        if not heard:
            other.record("s", exchange("The locker is in Timbuktu."), user="ana")
        heard.append((done, total))

    done = opened(embedder=(letters := Letters(8))).reindex(progress)
    assert (done.notebooks, done.turns, done.removed) == (2, 7, 1) and heard[:2] == [(2, 6), (7, 7)]
    assert "4471" in other.search("gate", user="ana")[0].text and other.search("Timbuktu", user="ana")
    assert "The gate code is 4471." in letters.texts and not index_file(other, "nobody").exists()


def test_a_turn_that_is_stored_while_its_file_is_rebuilt_is_in_it(h, opened):
    other = opened()
    h.record("s", chatter(3), user="ana")
    h.reindex(lambda *_: other.record("s", exchange("The locker is in Timbuktu."), user="ana"))
    assert all(each.search("Timbuktu", user="ana") for each in (h, other))


@pytest.mark.parametrize("use", ["search", "reindex", "export"])
def test_going_through_all_of_a_users_sessions_leaves_their_turns_out_of_memory(opened, store, use):
    with opened() as h:
        for number in range(5):
            h.record(f"s{number}", chatter(3), user="ana")
        h.flush()
    shutil.rmtree(store["root"] / "sessions")
    h = opened()
    sessions = h._workspace.graph.sessions(Scope("ana"))
    {
        "search": lambda: h.search("anything", user="ana"),
        "reindex": h.reindex,
        "export": lambda: h.export("all.jsonl"),
    }[use]()
    assert [len(session._turns) for session in sessions] == [0] * 5


def test_an_index_that_is_read_only_is_not_blamed_on_a_full_disk(tmp_path):
    with closing(ShelfFile(tmp_path / "index" / "key.sqlite3")) as file:
        file.create("s")
        file.rows("PRAGMA query_only = ON")
        with pytest.raises(StoreError, match="owner and permissions"):
            file.reached("1.0")


def test_reindexing_says_why_it_fails(h, opened):
    class Broken(Letters):
        def embed(self, texts):
            raise OSError("No such model")

    h.record("s", chatter(3), user="ana")
    h.flush()
    with pytest.raises(EmbedderError, match=r"not its vectors.*No such model"):
        opened(embedder=Broken(8)).reindex()
    commit(h, Change([("memory:s/block-002", "messages", None)]))
    with pytest.raises(StoreError, match="A turn of memory:s cannot be read"):
        h.reindex()


def test_the_command(server, capsys):
    configure(server)
    assert main(["ask", "Hello"]) == 0 and main(["doctor"]) == 0 and capsys.readouterr()
    assert main(["reindex", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"notebooks": 1, "turns": 1, "removed": 0}
