"""A transcript is refused whole, or it is stored and can be prompted from and exported."""

import io
import json
from functools import partial
from pathlib import Path
from random import Random

import pytest

from harness import InputError
from harness.transcripts import files
from tests import seeds
from tests.fuzzing import mutated, strict
from tests.standin import violation


def taken(h, session, store):
    """Whether `store` took its input, after checking what it left behind."""
    try:
        store()
    except InputError as error:
        assert "\n" not in str(error) and h.turns(session) == []
        return False
    assert violation(strict(json.dumps(h.prompt(session, "What did we decide?").request))) is None
    return True


def test_transcripts_and_exports_with_faults(h):
    h.record("first", seeds.TRANSCRIPTS[0])
    h.flush()
    h.export(export := io.BytesIO())
    samples, random = [*seeds.TRANSCRIPTS, list(map(json.loads, export.getvalue().splitlines()))], Random(0)
    outcomes = set()
    for number in range(60):
        lines = mutated(samples[number % len(samples)], random)
        Path("chat.jsonl").write_text("\n".join(map(json.dumps, lines)))
        outcomes.add(taken(h, f"s{number}", partial(h.import_file, "chat.jsonl", f"s{number}")))
    assert outcomes == {True, False}


def test_recorded_messages_with_faults(h):
    random = Random(0)
    faulty = {f"s{number}": mutated(seeds.TRANSCRIPTS[number % 2], random) for number in range(40)}
    assert {taken(h, name, partial(h.record, name, faulty[name])) for name in faulty} == {True, False}


def test_how_much_of_a_file_is_read_at_once_changes_nothing(monkeypatch):
    path = Path("chat.json")
    path.write_text("\n \n".join(json.dumps(sample, indent=1) for sample in seeds.TRANSCRIPTS))
    whole = list(files.items(path))
    for size in range(1, 30):
        monkeypatch.setattr(files, "_CHUNK", size)
        assert list(files.items(path)) == whole


def test_numbers_that_json_lacks_are_kept_as_strings(h):
    call = {"type": "tool_use", "id": "a", "name": "plot", "input": {"y": [float("nan"), float("-inf")]}}
    h.record("s", [{"role": "assistant", "content": [call]}])
    assert h.turns("s")[0].messages[0].blocks[0]["input"] == {"y": ["NaN", "-Infinity"]}


@pytest.mark.parametrize("name", ["a\0b.json", "\ud800.json"], ids=range(2))
def test_a_name_that_no_file_can_have(h, name):
    with pytest.raises(InputError, match="cannot be the name of a file"):
        h.import_file(name)
