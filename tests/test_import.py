"""record, and transcript files."""

import gzip
import json
from datetime import UTC, datetime

import pytest

from harness import InputError
from tests.standin import violation
from tests.support import chatter, exchange, results

MESSAGES = exchange("你好", "Hello.", at="2026-03-05T14:30:00Z") + exchange("ok", "ok") * 2


def lines(items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)


def contents(h, session="s"):
    return [turn.content for turn in h.turns(session)]


@pytest.fixture
def imported(h, tmp_path):
    def import_(data, session="s", name="chat.jsonl"):
        (file := tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return h.import_file(file, session)

    return import_


@pytest.mark.parametrize(
    "data",
    [
        lines(MESSAGES),
        json.dumps(MESSAGES, indent=2),
        lines(MESSAGES).replace('"Hello."', '[{"type": "Text ", "text": "Hello."}]'),
        "\ufeff" + lines(MESSAGES[:2]) + "\ufeff" + lines(MESSAGES[2:]),
        json.dumps({"model": "m", "messages": MESSAGES}),
        "\ufeff\r\n" + lines(MESSAGES).replace("\n", "\r\n\r\n"),
        lines(MESSAGES)
        .replace('"user"', '" Human"')
        .replace('"role"', '"Role"')
        .replace("assistant", "ASSISTANT"),
    ],
)
def test_each_shape_of_file_gives_the_same_turns_and_a_repeat_adds_nothing(h, imported, data):
    assert [each.added for each in imported(data) + imported(data) + imported(lines(MESSAGES))] == [3, 0, 0]
    assert contents(h) == ["User: 你好\n\nAssistant: Hello.", *["User: ok\n\nAssistant: ok"] * 2]


def test_a_file_that_has_grown_adds_only_what_is_new(h, imported):
    for size in (1, 3, 2, 6, 6):
        imported(lines(MESSAGES[:size]))
    assert contents(h) == ["User: 你好\n\nAssistant: Hello.", *["User: ok\n\nAssistant: ok"] * 2]
    assert len(h.search("Hello", session="s")) == 1


def test_several_conversations_become_several_sessions(imported):
    data = gzip.compress(lines([{"id": "a", "messages": MESSAGES}, {"messages": MESSAGES[:2]}]).encode())
    assert [(each.session, each.turns) for each in imported(data, None, "x.jsonl.gz")] == [
        ("a", 3),
        ("x-2", 1),
    ]


def test_record_knows_dated_turns_again_but_keeps_undated_repeats(h):
    dated, undated = MESSAGES[:2], MESSAGES[2:4]
    assert h.record("s", dated) == h.record("s", dated) == ["memory:s/block-001"]
    assert h.record("s", undated) + h.record("s", undated) == ["memory:s/block-002", "memory:s/block-003"]
    h.record("s", exchange("你好", "Another answer.", at=dated[0]["at"]))
    assert contents(h)[-1] == "User: 你好\n\nAssistant: Another answer."


def test_messages_recorded_one_at_a_time_make_the_same_turns(h):
    for message in chatter(3):
        h.record("a", [message])
    h.record("b", chatter(3))
    assert contents(h, "a") == contents(h, "b")


def test_openai_tool_calls_are_kept_and_replay_validly(h):
    call = {
        "id": "call.1",
        "type": "function",
        "function": {"name": "weather", "arguments": '{"city": "Oslo"}'},
    }
    run = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call.1", "content": "Sleet"},
        {"role": "assistant", "content": "Sleet."},
    ]
    assert len(h.record("s", run * 2)) == 2
    assert all(word in contents(h)[0] for word in ("Be brief.", "Oslo", "[result] Sleet"))
    request = h.prompt("s", "Thanks").request
    assert violation(request) is None and len(results(request)) == 2


@pytest.mark.parametrize(
    "at",
    [
        "2026-03-05T22:30:00+08:00",
        "2026-03-05 14:30",
        "2026/3/5 14:30:00 UTC",
        "2026年3月5日 14:30",
        "March 5, 2026 2:30 PM",
        1772721000,
        1772721000000,
    ],
)
def test_spellings_of_a_time(h, at):
    h.record("s", exchange("Hi", at=at))
    assert h.turns("s")[0].at == datetime(2026, 3, 5, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"role": "user", "content": "cut off', "line 3: this is not valid JSON"),
        ('{"role": "user", "content": "x"', "line 3: this is not valid JSON"),
        ('{"role": "narrator", "content": "x"}', "line 3: its role is 'narrator'"),
        ('{"role": "user"}', "line 3: it has no content"),
        ('{"role": "user", "content": 7}', "line 3: its content is 7"),
        ('{"role": "user", "content": [{"type": "text"}]}', "line 3: the block"),
        ('{"role": "user", "content": "x", "at": "01/02/2024"}', "line 3: its time is '01/02/2024'"),
        ("[" * 100_000, "line 3: .* nested more than 128 levels"),
    ],
    ids=range(8),
)
def test_a_broken_line_is_named_and_nothing_is_imported(h, imported, line, cause):
    with pytest.raises(InputError, match=cause):
        imported(lines(MESSAGES[:2]) + line + "\n" + lines(MESSAGES[2:]))
    assert h.sessions() == []


def test_a_message_past_the_limit_is_refused(h):
    with pytest.raises(InputError, match="limit is 16,000,000"):
        h.record("s", exchange("x" * 16_000_001))


def test_accents_that_were_saved_apart_are_kept_so_and_still_found(h, imported):
    imported(lines(exchange("Ask Mu\u0308ller.")))
    assert [hit.text for hit in h.search("M\u00fcller", session="s")] == ["Ask Mu\u0308ller."]


def test_repeats_on_one_date_are_kept(h):
    for message in (
        exchange("Delete A?", "Yes.", at="2024-05-01") + exchange("Delete B?", "Yes.", at="2024-05-01") * 2
    ):
        h.record("s", [message])
    assert contents(h) == [f"User: Delete {name}?\n\nAssistant: Yes." for name in "ABB"]


def test_an_erased_turn_does_not_come_back_with_its_file(h, imported):
    imported(lines(MESSAGES))
    h.forget("memory:s/block-001")
    imported(lines(MESSAGES + exchange("New.")))
    assert [turn.number for turn in h.turns("s")] == [2, 3, 4] and "你好" not in str(contents(h))


def test_the_older_turns_of_a_long_import_get_their_summaries_from_the_worker(h):
    h.record("s", exchange("Hello there, how are you? We decided on a 256-bit key.") + chatter(300, words=7))
    assert all(turn.summary for turn in h.turns("s"))
    h.flush()
    assert "256-bit" in h.turns("s")[0].summary
    assert {turn.summarised_by for turn in h.turns("s")} == {"extractive"}
