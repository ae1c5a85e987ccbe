"""The inspector's page, in a real browser."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.server import inspector
from tests.standin import Fault
from tests.support import chatter, exchange
from tests.test_inspector import TOKEN, served

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
TRICKS = (
    "<script>window.hit=1</script><img src=/hit onerror=window.hit=1></pre></textarea><b>bold</b> "
    '![a](/hit) [b](javascript:window.hit=1) **c** memory:x"onclick="window.hit=1 memory:%zz'
)

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Follows the link that `serve` prints. The page must raise nothing, and fetch only its own."""
    errors, fetched = [], []
    with ExitStack() as stack:

        def open_(h, **device):
            url = stack.enter_context(served(h))
            page = stack.enter_context(browser.new_context(**device)).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda line: "Security" in line.text and errors.append(line.text))
            page.on("request", lambda request: fetched.append(request.url.removeprefix(url).split("#")[0]))
            page.goto(inspector.link(url, TOKEN))
            expect(page.locator("h1")).to_have_text("Sessions")
            return page

        yield open_
    assert not errors
    assert all(path.startswith(("/inspector/", "/sparql")) and TOKEN not in path for path in fetched)


def go(page, place, title):
    page.evaluate("place => location.hash = place", f"#/{place}")
    expect(page.locator("h1")).to_contain_text(title)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_from_the_sessions_to_what_the_model_saw(visit, h, server):
    h.record("订单 1", exchange("The gate code is 4471.") + chatter(60, words=7))
    h.ask("订单 1", "What is the gate code?")
    page = visit(h)
    assert TOKEN not in page.url
    page.click("text=订单 1")
    expect(page.locator(".bar")).to_have_count(62)
    expect(page.locator(".stats")).to_contain_text("Billed")
    press(page, "Earlier turns")
    expect(page.locator(".turn")).to_have_count(62)

    page.get_by_label("Question").fill("Remind me of the gate code")
    press(page, "Show prompt")
    expect(page.locator(".trial [data-section=recalled]")).to_contain_text("4471")
    assert len(server.seen) == 1 and len(h.turns("订单 1")) == 62

    page.locator(".bar").last.click()
    expect(page.locator("h1")).to_contain_text("Turn 62")
    page.click("summary:has-text('Summaries')")
    page.locator("[data-section=history_summary] pre a", has_text="blocks-001").click()
    expect(page.locator("main")).to_contain_text("Turns 1 to")
    page.go_back()
    page.locator("[data-section=recalled] a", has_text="block-001").first.click()
    expect(page.locator("main")).to_contain_text("No request was sent")
    page.evaluate("location.hash = '#/memory:nowhere'")
    expect(page.get_by_role("alert")).to_contain_text("There is no session")


def test_notes_are_pinned_edited_and_erased(visit, h):
    h.ask("s", "We decided to use Postgres for orders.", user="ana")
    h.flush()
    page = visit(h)
    page.click("nav >> text=Notes")
    expect(page.locator("[data-tier=blackboard] .note")).to_contain_text("minutes left")
    expect(page.locator(".note a", has_text="memory:s/block-001")).to_be_visible()
    press(page, "Pin")
    pinned = page.locator("[data-tier=pinned]")
    press(pinned, "Edit")
    page.get_by_label("Note", exact=True).fill("订单存入 SQLite。")
    press(pinned, "Save")
    expect(page.locator("[data-tier=archive]")).to_contain_text("Postgres")
    assert [note.text for note in h.notes(user="ana", tier="pinned")] == ["订单存入 SQLite。"]
    press(pinned, "Erase")
    press(pinned, "Erase for good")
    expect(page.locator("main")).not_to_contain_text("SQLite")
    assert "SQLite" not in str(h.notes(user="ana"))


def test_the_worker_the_console_and_the_lock(visit, opened, server):
    h = opened(batch={"use_model": True})
    server.script("Hello.", Fault.status(529))
    h.ask("s", "Ana leads Atlas.")
    h.flush()
    h.ask("s", "We decided to wait.")
    page = visit(h)
    page.click("nav >> text=Worker")
    expect(page.locator(".stat strong").first).to_have_text("1")
    expect(page.locator(".list").last).to_contain_text("memory:s/block-001")

    page.click("nav >> text=SPARQL")
    expect(page.locator(".chip")).to_have_count(5)
    for example in page.locator(".chip").all():
        with page.expect_response("**/sparql") as answer:
            example.click()
        assert answer.value.ok
    expect(page.locator(".result")).to_contain_text("leads")
    page.get_by_label("Query").fill("DROP ALL")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("read-only")

    press(page, "Lock")
    for token in ("wrong", TOKEN):
        expect(page.locator("h1")).to_contain_text("locked")
        page.get_by_label("Owner's token").fill(token)
        with page.expect_response("**/api/sessions"):
            press(page, "Unlock")
        expect(page.locator("main")).to_contain_text("not this server's" if token == "wrong" else "1 session")


def test_stored_tricks_stay_text_in_every_view_on_a_phone(visit, h, server):
    name, server.respond = "<img src=hit>", lambda body: TRICKS
    h.ask(name, f"Ana leads Atlas. {TRICKS} {'w' * 300}", user="<b>")
    note = h.remember(TRICKS, user="<b>", tags=["<b>"], pin=True)
    h.ask(name, TRICKS, user="<b>")
    h.flush()
    page = visit(h, viewport={"width": 360, "height": 740}, color_scheme="dark", bypass_csp=True)

    def harmless(shown):
        expect(page.locator("main")).to_contain_text(shown)
        assert page.locator("main :is(script, img, b:not(.end), [onclick], a:not([href^='#/']))").count() == 0
        assert page.evaluate("!window.hit && document.documentElement.scrollWidth <= innerWidth")

    harmless(name)
    page.click("a.item")
    harmless("Tokens a turn")
    page.click(".turn a")
    harmless(TRICKS)
    go(page, "notes", "Notes")
    harmless(TRICKS)
    page.click(f"a[title='{note.iri}']")
    harmless("Property")
    harmless(TRICKS)
    go(page, "entities", "Entities")
    expect(page.locator(".graph .relation")).to_have_text("leads")
    harmless("Atlas")
    page.locator(".entity circle").first.click()
    harmless("wasDerivedFrom")
    go(page, "sparql", "SPARQL")
    page.get_by_label("Query").fill("SELECT ?content { ?turn mem:content ?content }")
    press(page, "Run")
    harmless(TRICKS)
