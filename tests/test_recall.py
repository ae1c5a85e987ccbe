"""Search, and recall into the prompt."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from harness.recall.references import named_turns
from tests.support import chatter, current, exchange, sample


@pytest.mark.parametrize("query", ["上周", "nginx", "网关", "NGINX 网关在哪？"])
def test_each_part_of_a_mixed_sentence_finds_it(h, query):
    h.record("s", chatter(3) + exchange("上周把nginx网关迁到了新机房") + chatter(15))
    assert h.search(query, session="s")[0].iri == "memory:s/block-004"
    assert "上周把nginx网关迁到了新机房" in current(h.prompt("s", query).request)


@pytest.mark.parametrize(
    "query", ["2026-03-31", "don't", "C++", "a:b", "NOT", "ERR_CONN_RESET", "src/app.py", '"', "'"]
)
def test_awkward_queries_find_their_strings(h, query):
    decoys = "2026-03-30 and 31 apples, C and C#, a or b, ERR_TIMEOUT and a conn, src/main.py and the app"
    h.record("s", exchange(decoys) + exchange(f"It printed {query} twice.") + chatter(5))
    assert h.search(query, session="s")[0].iri == "memory:s/block-002"


@pytest.mark.parametrize(
    "query", ["", "  ", "*", "(", "a AND", "NEAR(", "^", "\x00", "\ud83d", "x" * 100_000]
)
def test_no_query_raises(h, query):
    h.record("s", chatter(3))
    assert isinstance(h.search(query, session="s"), list)


@pytest.mark.parametrize("thanks", ["thanks", "Thank you!", "好的，谢谢"])
def test_nothing_is_spent_on_thanks(h, thanks):
    h.record("s", exchange(thanks, thanks) + chatter(20))
    assert not h.prompt("s", thanks).recalled


def test_what_is_verbatim_is_not_recalled_again(h):
    h.record("s", chatter(20) + exchange("The gate code is 4471."))
    assert "4471" not in current(h.prompt("s", "What is the gate code?").request)


@pytest.mark.parametrize(
    "question", ["What did I say in turn 3?", "第3轮说了什么？", "第三轮呢", "And the third turn?"]
)
def test_a_named_turn_is_brought(h, question):
    h.record("s", chatter(2) + exchange("Zebras sleep standing.", "斑马站着睡。") + chatter(60))
    assert "user: Zebras sleep standing.\nassistant: 斑马站着睡。" in current(h.prompt("s", question).request)


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        ("compare turns 8 and 35", [8, 35]),
        ("Turn #12, then the 2nd turn", [12, 2]),
        ("turns 3-5", [3, 4, 5]),
        ("turn 1,000", [1000]),
        ("第８轮和第三十五轮", [8, 35]),
        ("第8、35轮", [8, 35]),
        ("第一百零二轮", [102]),
        ("看看turn 3的结论", [3]),
        ("see block-007", [7]),
        ("return 3, saturn 5, turn on 3 lights, memory:other/block-004", []),
    ],
)
def test_ways_to_name_a_turn(text, turns):
    assert named_turns(text) == turns


def test_a_path_only_in_a_tool_call_is_found_after_a_fold(h):
    call = {"type": "tool_use", "id": "a", "name": "edit", "input": {"script": "cd /\ndeploy/rollout.yaml"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
    h.record("s", exchange("Fix it.", [call]) + exchange([result], "Fixed.") + chatter(30))
    h.ask("s", "thanks")
    assert h.search("deploy/rollout.yaml", session="s")[0].iri == "memory:s/block-001"


@pytest.mark.parametrize(
    "damage", [lambda file: file.unlink(), lambda file: file.write_bytes(b"rubbish" * 999)]
)
def test_a_lost_index_is_rebuilt_from_the_graph(opened, tmp_path, damage):
    with opened() as h:
        h.record("s", exchange("The gate code is 4471.") + chatter(30))
        before = h.search("gate", session="s")
    (index,) = (tmp_path / "store" / "sessions").rglob("*.sqlite3")
    damage(index)
    h = opened()
    h.record("s", chatter(1))
    assert [hit.text for hit in h.search("gate", session="s")] == [hit.text for hit in before] != []


def test_others_go_on_while_a_long_history_is_indexed_anew(opened, tmp_path, monkeypatch):
    with opened() as h:
        h.record("a", exchange("The gate code is 4471.") + chatter(30), user="ana")
        h.record("b", chatter(9) + exchange("The gate is green."), user="ana")
        before = h.search("gate", user="ana")
    shutil.rmtree(tmp_path / "store" / "sessions")
    h, served = opened(), []

    def meanwhile(seconds):
        with ThreadPoolExecutor(1) as other:
            served.append(other.submit(h.turns, "c", user="bob").result(10))

    monkeypatch.setattr("harness.store.index._AT_ONCE", 8)
    monkeypatch.setattr("harness.store.index.time", SimpleNamespace(sleep=meanwhile))
    assert {hit.text for hit in h.search("gate", user="ana")} == {hit.text for hit in before}
    assert len(served) == 5


@pytest.mark.parametrize("query", ["JWT", "256", "cafe", "zurich"])
def test_full_width_and_accented_text_is_found_as_it_is_typed(h, query):
    h.record("s", chatter(2) + exchange("ＪＷＴ密钥是２５６位, said the Café in Zürich"))
    assert h.search(query, session="s")[0].turn == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("launch-50", "continue"),
        ("launch-50", "go on"),
        ("launch-50", "Write a haiku about rain."),
        ("jwt-20", "继续"),
    ],
)
def test_a_message_that_says_little_recalls_little(opened, name, message):
    h = opened(budget={"token_ratio": 1})
    h.record("s", sample(name)["messages"])
    assert h.prompt("s", message).sections["recalled"] < 2000
