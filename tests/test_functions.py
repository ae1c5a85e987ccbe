"""Python functions as tools."""

import asyncio
import json
import sys
import threading
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from harness import InputError
from harness.providers.openai import to_body
from harness.runner.functions import Function
from tests.standin import violation


@dataclass
class Place:
    city: str


class Guest(BaseModel):
    name: str
    friends: list["Guest"] = []


def book(
    place: "Place",
    /,
    guests: list[Guest],
    nights: Annotated[int, Field(gt=0, description="How long")] = 1,
    *,
    json: Literal["a", "b"] = Field("a", description="A plan"),
    _day: date | None = None,
):
    """Book a room.

    Costs money.
    """
    return {"at": place, "who": guests[0].name, "nights": nights, "plan": json, "day": _day}


def called(function, **arguments):
    return asyncio.run(Function.of(function).call(arguments))


def test_the_definition_is_valid_in_both_protocols():
    definition = Function.of(book).definition
    schema = definition["input_schema"]
    assert (definition["name"], definition["description"]) == ("book", "Book a room.\n\nCosts money.")
    assert schema["required"] == ["place", "guests"]
    assert schema["properties"]["json"] == {
        "default": "a",
        "description": "A plan",
        "enum": ["a", "b"],
        "type": "string",
    }
    request = {"max_tokens": 1, "tools": [definition], "messages": [{"role": "user", "content": "Hi"}]}
    assert violation(request | {"model": "claude-opus-5"}) is None
    assert violation(to_body(request | {"model": "gpt-6"})) is None


def test_arguments_become_their_types_and_the_result_json():
    content, failed = called(
        book, place={"city": "杭州"}, guests=[{"name": "Li"}], nights="2", _day="2026-05-01"
    )
    assert json.loads(content) == {
        "at": {"city": "杭州"},
        "who": "Li",
        "nights": 2,
        "plan": "a",
        "day": "2026-05-01",
    }
    assert "杭州" in content and not failed


def test_bad_arguments_are_each_named():
    content, failed = called(book, guests=[{}], nights=0, colour="red")
    assert failed and all(f"- {name}: " in content for name in ("place", "guests.0.name", "nights", "colour"))


def test_sync_functions_get_a_thread_and_async_ones_the_loop():
    def plain():
        return threading.current_thread() is threading.main_thread()

    async def coroutine():
        return plain()

    class Callable:
        async def __call__(self):
            return plain()

    assert [called(each)[0] for each in (plain, coroutine, Callable())] == ["false", "true", "true"]


def test_what_a_partial_binds_is_not_the_models():
    def greet(name: str, secret):
        return f"{name} {secret}"

    assert called(partial(greet, secret=1), name="Li") == ("Li 1", False)
    assert called(partial(greet, secret=1), name="Li", secret=2)[1]


@pytest.mark.parametrize(
    ("deed", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError: division"),
        (sys.exit, "SystemExit"),
        (iter(()).__next__, "StopIteration"),
    ],
)
def test_an_exception_is_a_result(deed, words):
    def risky():
        return deed()

    content, failed = called(risky)
    assert failed and words in content


def test_bad_functions_are_refused_with_the_cause():
    def untyped(x): ...
    def spread(*words: str): ...
    def opaque(fine: int, thread: threading.Thread): ...
    def unresolved(x: "Missing"): ...  # noqa: F821
    def lazy():
        yield

    causes = {untyped: "x has no type", spread: r"\*words", opaque: "parameter thread", unresolved: "Missing"}
    for function, cause in (
        causes | {lazy: "generator", (lambda: 1): "with def", "book": "not 'book'"}
    ).items():
        with pytest.raises(InputError, match=cause):
            Function.of(function)
