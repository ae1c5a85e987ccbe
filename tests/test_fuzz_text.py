"""IRIs, dates, masking and the SPARQL guard, on strings made of the pieces that they look for."""

import socket
import threading
from contextlib import suppress
from datetime import date
from random import Random

import pytest
from pyoxigraph import NamedNode, Store

from harness import InputError, QueryError, iri
from harness.runner.searching import period
from harness.text import dates
from harness.text.masking import MASK, Masker
from harness.transcripts.messages import read_time
from tests.fuzzing import strung
from tests.support import exchange

IRIS = "memory:|memory:s/|s|/|block-|blocks-|001|0|-|٣|result-|note-|~|%|%2F|%ff|<|>| |.|中|²|\ud800"
DATES = (
    "2026|0001|9999|-|/|T| |:|0|12|31|02|+|Z|年|月|日|may|last |past |few |days| ago|前|上|周|两|"
    "monday|today|٣|1700000000|2026-03-31|10:00|+23:59"
)
SECRETS = (
    "password|token|api_key|密码|是| is |=|: | |\n|\\|\"|'|hunter2x9|Bearer |://|u:|@h|[masked]|[|]|"
    "İ|curl -u |-----BEGIN PRIVATE KEY-----|-----END|A1b2A1b2A1b2A1b2A1b2"
)


def strings(pieces, most, count=2000):
    random = Random(0)
    return (strung(pieces.split("|"), random, most) for _ in range(count))


def test_a_name_survives_its_iri():
    for name in strings(IRIS, 4):
        with suppress(InputError):
            iri.check_name(name, "session")
            assert iri.parse(NamedNode(iri.turn(name, 3)).value) == iri.Address(name, 3)


def test_an_iri_that_is_read_can_be_written_and_read_again():
    for text in strings(IRIS, 5):
        with suppress(InputError):
            written = iri.parse(text, "s").iri
            assert iri.parse(NamedNode(written).value).iri == written


@pytest.mark.parametrize("today", [date(2024, 2, 29), date.min, date.max])
def test_the_days_that_a_text_speaks_of_are_in_order(today):
    found = [span for text in strings(DATES, 10, 1000) for span in dates.spans(text, today)]
    assert dates.day_terms(found) and all(first <= last for first, last in found)


def test_a_time_is_refused_or_can_be_written_and_read_again():
    for text in strings(DATES, 4, 100):
        with suppress(InputError):
            time = read_time(text)
            assert read_time(time.isoformat()) == time
            since, until = period(text, text)
            assert since is None or since <= until


def test_masking_settles_hides_a_key_anywhere_and_adds_only_masks():
    mask, key = Masker().text, "sk-ant-" + "z" * 20
    for text in strings(SECRETS, 14, 1000):
        masked, at = mask(f"{text} {key}"), 0
        assert key not in masked and mask(masked) == masked
        for kept in masked.split(MASK):
            at = f"{text} {key}".index(kept, at) + len(kept)


def test_no_spelling_of_service_makes_a_connection(h):
    def count():
        with suppress(OSError):
            while True:
                connections.append(connection := listener.accept()[0])
                connection.close()

    h.record("s", exchange("Hi"))
    connections, random = [], Random(0)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=count, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(OSError):  # without the guard, the listener does hear of it
            Store().query(f"ASK {{ SERVICE <{url}> {{ ?a ?b ?c }} }}")
        connections.clear()
        gap = ["", " ", "\n", "#service\n"]
        parts = [
            [f"PREFIX :<{url}> PREFIX {name}:<{url}> ASK {{" for name in ("p", "service", "SERVICE")],
            ["", "?s ?p ?o.", "{}", "FILTER(1<2)", "BIND('service' AS ?service)", "OPTIONAL{?s ?p true}"],
            gap,
            ["SERVICE", "service", "SeRvIcE", "\\u0053ERVICE", "SER\\u0056ICE", "ſervice", "SERVICESILENT"],
            gap,
            [f"<{url}>", f"<{url}service>", ":x", ":service"],
            ["{?a ?b ?c}}"],
        ]
        for _ in range(300):
            with suppress(QueryError):
                h.sparql("".join(map(random.choice, parts)))
        listener.shutdown(socket.SHUT_RDWR)
    assert connections == []
