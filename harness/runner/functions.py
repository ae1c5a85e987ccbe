"""A caller's typed Python function as a tool."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

from harness.errors import InputError
from harness.messages import Json, mend

if TYPE_CHECKING:
    from pydantic import BaseModel

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")  # what both protocols take

# Apart from the loop's own few threads, which a tool that takes a turn itself would be waiting for.
_THREADS = ThreadPoolExecutor(1024, "harness-tool")


@dataclass(frozen=True)
class Function:
    definition: Json  # a tool of the Messages API
    _function: Callable[..., object]
    _parameters: tuple[inspect.Parameter, ...]
    _model: type[BaseModel]  # a field for each parameter, in order

    @classmethod
    def of(cls, function: Callable[..., object]) -> Self:
        if not callable(function):
            raise InputError(f"A tool is a function, not {function!r:.60}.")
        inner = function.func if isinstance(function, partial) else function
        name = getattr(inner, "__name__", type(inner).__name__)
        try:
            if not _NAME.fullmatch(name):
                raise InputError(
                    "its name must be 1 to 64 ASCII letters, digits, _ or -. Define it with def."
                )
            if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
                raise InputError("it is a generator. Return the whole result.")
            parameters = _parameters(function)
            model, schema = _modelled(parameters)
        except InputError as error:
            raise InputError(f"{name} cannot be a tool: {error}") from None
        description = {"description": text} if (text := inspect.getdoc(inner)) else {}
        return cls({"name": name, **description, "input_schema": schema}, function, parameters, model)

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    async def call(self, arguments: Mapping[str, Any]) -> tuple[str, bool]:
        """The result's text, and whether it tells of a failure, which is the model's to deal with."""
        from pydantic_core import to_json

        try:
            bound = self._bound(arguments)
            if isinstance(bound, str):
                return mend(bound), True
            loop, context = asyncio.get_running_loop(), contextvars.copy_context()
            threaded = not inspect.iscoroutinefunction(bound)
            result = await loop.run_in_executor(_THREADS, context.run, _run, bound) if threaded else bound()
            if inspect.isawaitable(result):
                result = await result
            return mend(result) if isinstance(result, str) else to_json(result, fallback=str).decode(), False
        except (Exception, SystemExit) as error:  # an exit would take the event loop with it
            return mend(f"{self.name} failed with {type(error).__name__}: {error}".removesuffix(": ")), True

    def _bound(self, arguments: Mapping[str, Any]) -> Callable[[], object] | str:
        """The call, ready to be made, or what is wrong with its arguments."""
        from pydantic import ValidationError

        try:
            values = [value for _, value in self._model.model_validate(arguments)]
        except ValidationError as error:
            faults = (f"- {'.'.join(map(str, e['loc'])) or 'input'}: {e['msg']}" for e in error.errors()[:10])
            return "\n".join([f"{self.name} was not run. Correct its arguments:", *faults])
        named = {parameter.name: value for parameter, value in zip(self._parameters, values, strict=True)}
        placed = [named.pop(each.name) for each in self._parameters if each.kind is each.POSITIONAL_ONLY]
        return partial(self._function, *placed, **named)


def _run(call: Callable[[], object]) -> object:
    try:
        return call()
    except StopIteration as error:  # a future cannot carry it, and would never be done
        raise RuntimeError("StopIteration") from error


def _parameters(function: Callable[..., object]) -> tuple[inspect.Parameter, ...]:
    """Those that are the model's to give. What a `partial` has bound is not."""
    try:
        signature = inspect.signature(function, eval_str=True)
    except Exception as error:  # annotations in strings are code
        raise InputError(f"its signature cannot be read ({error}).") from None
    bound = function.keywords if isinstance(function, partial) else {}
    parameters = tuple(each for name, each in signature.parameters.items() if name not in bound)
    for each in parameters:
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise InputError(f"it takes {each}. Name each parameter.")
        if each.annotation is each.empty:
            raise InputError(f"its parameter {each.name} has no type. Annotate it, as in {each.name}: str.")
    return parameters


def _modelled(parameters: tuple[inspect.Parameter, ...]) -> tuple[type[BaseModel], Json]:
    """Parameters go by alias, since pydantic keeps names such as `json` and `_x` for itself."""
    from pydantic import ConfigDict, Field, create_model
    from pydantic.json_schema import GenerateJsonSchema

    class Untitled(GenerateJsonSchema):  # titles repeat the names, and cost tokens in every request
        def field_title_should_be_set(self, schema: object) -> bool:
            return False

    fields: dict[str, Any] = {
        f"p{i}": (Annotated[p.annotation, Field(alias=p.name)], ... if p.default is p.empty else p.default)
        for i, p in enumerate(parameters)
    }
    try:
        model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        schema = model.model_json_schema(schema_generator=Untitled)
    except Exception as error:
        if len(parameters) > 1:
            for each in parameters:  # the one at fault raises
                _modelled((each,))
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise InputError(
            f"the type of its parameter {parameters[0].name} cannot come from JSON ({cause})."
        ) from None
    return model, {key: value for key, value in schema.items() if key != "title"}
