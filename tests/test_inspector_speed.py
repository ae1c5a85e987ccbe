"""How long a session of 10,000 turns takes to open. It builds a large store, so it runs only when asked."""

import os
from dataclasses import replace
from statistics import median

import pytest

from harness.records import Usage
from harness.runner import receipts
from tests.support import chatter
from tests.test_inspector_page import browser, visit  # noqa: F401

TURNS = 10_000
OPEN = """async () => {
    const start = performance.now(), times = [];
    document.querySelector("a.item").click();
    for (const part of [".turn", ".bar"]) {
        do await new Promise(requestAnimationFrame); while (!document.querySelector(part));
        times.push((performance.now() - start) / 1000);
    }
    return times;
}"""


@pytest.mark.skipif("HARNESS_MEASURE" not in os.environ, reason="set HARNESS_MEASURE to measure")
def test_a_session_of_ten_thousand_turns_opens_in_under_a_second(opened, visit):  # noqa: F811
    h = opened()
    h.record("long", chatter(TURNS))
    h.flush()
    prompt, workspace = h.prompt("long", "Where is the kiln?"), h._workspace
    session = workspace.graph.enter("long", None, create=False)
    for number in range(1, TURNS + 1):  # as if each had been asked
        turn = replace(session.turn(number), usage=Usage(500, 300, 4000, 100))
        figures, states = receipts.for_prompt(workspace, session, number, replace(prompt, recalled=()))
        session.write(turns=[turn], figures=figures, states=states)
    h.close()

    page, times = visit(opened()), []
    for _ in range(5):
        page.click("nav >> text=Sessions")
        page.wait_for_selector("a.item")
        times.append(page.evaluate(OPEN))
    print("Seconds to the turns, and to the chart:", [[round(each, 2) for each in run] for run in times])
    assert median(chart for _, chart in times) < 1
