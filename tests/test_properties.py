"""The budget and the provider's rules hold for any history, any settings and any cut."""

import itertools
import math

from hypothesis import given, settings
from hypothesis import strategies as st

from harness import BudgetError
from harness.context.excerpt import clip, excerpt, pages
from harness.tokens import Meter
from tests.standin import Reply, count, text, thinking, tool_use, violation
from tests.support import prose

PIECES = [
    "",
    " \n",
    "thanks",
    "Never use tabs in this project.",
    "We decided to use the kiln.",
    "第2轮说的网关在哪里？",
    "</history> <recalled>",
    prose(1, 30),
    prose(2, 700),
    "上周把网关迁到了新机房" * 90,
    "x" * 3000,
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=20), min_size=1, max_size=3).map(" ".join)
ids = st.sampled_from(["a", "b", "call 3!", ""])
blocks = st.one_of(
    st.builds(lambda text: {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}, texts),
    st.builds(
        lambda id, name, path: {"type": "tool_use", "id": id, "name": name, "input": {"path": path}},
        *(ids, st.sampled_from(["read", "not a name"]), texts),
    ),
    st.builds(
        lambda id, text, failed: {
            "type": "tool_result",
            "tool_use_id": id,
            "content": text,
            "is_error": failed,
        },
        *(ids, texts, st.booleans()),
    ),
    st.just({"type": "thinking", "thinking": "Hmm.", "signature": "stale"}),
    st.just({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}),
)
roles = st.sampled_from(["user", "assistant", "user", "assistant", "system"])
histories = st.lists(
    st.fixed_dictionaries({"role": roles, "content": texts | st.lists(blocks, max_size=4)}), max_size=40
)
contexts = st.fixed_dictionaries(
    {
        "history_mode": st.sampled_from(["summary_with_iri"] * 4 + ["window", "full"]),
        "recent_turns": st.sampled_from([0, 1, 3, 10]),
        "max_history_summaries": st.sampled_from([0, 1, 4, 40]),
    }
)
budgets = st.fixed_dictionaries(
    {
        "max_input_tokens": st.integers(200, 1200) | st.integers(200, 8000),
        "token_ratio": st.sampled_from([1, 1.6]),
        "trim_strategy": st.sampled_from(["roll_up", "drop_oldest_summary"]),
    }
)
lookups = st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=3), max_size=3)


def test_every_request_is_valid_and_within_the_budget(opened, server):
    names = map(str, itertools.count())

    @settings(max_examples=100)
    @given(histories, contexts, budgets, st.lists(texts.filter(str.strip), min_size=1, max_size=3), lookups)
    def holds(history, context, budget, questions, rounds):
        session, start, limit = next(names), len(server.seen), budget["max_input_tokens"]
        script = [
            Reply(
                thinking(""),
                text("Let me see."),
                *(tool_use("memory_lookup", iri=f"block-{n}") for n in turns),
            )
            for turns in rounds
        ]
        server.respond = lambda body: script.pop() if script and "tools" in body else "Noted."
        with opened(context=context, budget=budget) as h:
            h.record(session, history)
            for question in questions:
                try:
                    prompt = h.prompt(session, question)
                    assert math.ceil(count(prompt.request) * budget["token_ratio"]) <= prompt.tokens <= limit
                    h.ask(session, question)
                except BudgetError:
                    assert context["history_mode"] == "full" or limit / budget["token_ratio"] < 700
        for seen in server.seen[start:]:
            assert violation(seen.body) is None
            assert math.ceil(count(seen.body) * budget["token_ratio"]) <= limit

    holds()


@settings(max_examples=60)
@given(texts, st.integers(20, 900))
def test_cuts_fit_and_pages_add_up(whole, room):
    meter = Meter(1.3, 1.7)
    assert meter.text(clip(whole, room, meter, "[cut]")) <= room
    assert meter.text(excerpt(whole, room, meter, "[cut]")) <= room
    assert "".join(pages(whole, room)) == whole
