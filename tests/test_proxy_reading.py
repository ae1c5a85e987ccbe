"""Reading a request with the help of the one before gives what reading it afresh would."""

import json

from hypothesis import given
from hypothesis import strategies as st

from harness.proxy.parsing import Parser
from harness.proxy.protocols import MESSAGES
from harness.proxy.transcript import Transcript

ASK, REPLY = {"role": "user", "content": 'é"],'}, {"role": "assistant", "content": "Hm."}
RESULT = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}
COMPACTION = {"role": "assistant", "content": [{"type": "compaction"}]}

bodies = st.builds(
    lambda messages, indent: json.dumps({"n": 1, "messages": [ASK, *messages], "z": []}, indent=indent),
    st.lists(st.sampled_from([ASK, REPLY, 1, 12]), max_size=4),
    st.sampled_from([None, None, 1]),
)
damage = st.tuples(st.integers(0, 120), st.integers(0, 2), st.sampled_from(["", *' ,]}[{":1\f\ufeff']))


def outcome(parse, *given):
    try:
        return parse(*given)
    except ValueError as error:
        return str(error)


@given(st.lists(st.tuples(bodies, st.none() | damage), min_size=2, max_size=20))
def test_any_run_of_bodies_parses_as_json_does(run):
    parser = Parser()
    for text, harm in run:
        if harm:
            back, dropped, added = harm
            text = text[: (at := max(0, len(text) - back))] + added + text[at + dropped :]
        assert outcome(parser.parse, "mia", text.encode()) == outcome(json.loads, text.encode())


def test_known_messages_are_parsed_once_for_each_sender():
    parser, raw = Parser(), json.dumps({"messages": [ASK, REPLY, ASK]}).encode()
    first, again, other = (parser.parse(sender, raw)["messages"][1] for sender in ("mia", "mia", "leo"))
    assert first is again and first is not other


@given(st.lists(st.sampled_from([[ASK], [COMPACTION], [REPLY, RESULT] * 6])), st.integers(0, 40))
def test_a_transcript_is_the_same_however_it_grew(runs, length):
    items = [MESSAGES.read(message) for run in runs for message in run]
    whole, length = Transcript().adding(items), min(length, len(items))
    assert whole.up_to(length) == Transcript().adding(items[:length])
    assert whole.up_to(length).adding(items[length:]) == whole
