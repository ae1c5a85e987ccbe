"""What went wrong with a request, in one line that says what to change, and whether to try again."""

import json
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx

from harness.config.schema import Provider
from harness.errors import InputError, PromptTooLongError, ProviderError, UnknownModelError
from harness.messages import mend
from harness.plain_json import from_json

LONGEST_WAIT = 60  # seconds; a person is better told than kept waiting for more

_STATUSES = {"invalid_request_error": 400, "rate_limit_error": 429, "overloaded_error": 529}
_TOO_LONG = re.compile(r"prompt is too long|exceeds? the (?:available )?context|maximum context length", re.I)
_NO_MODEL = re.compile(
    r"^model:|\bmodel\b.*(not found|not exist|retired|deprecated)|(unknown|invalid) model", re.I
)


class Failure(Exception):
    """An attempt that failed. `wait` is how long the server asked us to wait, if it did.

    `complaint` is what it said, if it found the request invalid.
    """

    def __init__(
        self, error: ProviderError, *, transient: bool, wait: float | None = None, complaint: str = ""
    ) -> None:
        self.error = error
        self.complaint = complaint
        self.transient = transient and (wait or 0) <= LONGEST_WAIT
        self.wait = wait

    def delay(self, attempt: int) -> float:
        return min(0.5 * 2.0**attempt, 8) * random.uniform(0.75, 1) if self.wait is None else self.wait


@dataclass(frozen=True)
class Explainer:
    settings: Provider
    url: str
    model: str
    key: str

    def connection(self, error: httpx.HTTPError) -> Failure:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            cause = self._brief(str(error)) or "timed out"
            advice = f"Cannot connect to {self.url} ({cause}). Start the server, or check provider.base_url."
        elif isinstance(error, httpx.TimeoutException):
            silence = f"{self.settings.timeout_seconds:g} s"
            advice = f"{self.url} was silent for {silence}. Try again, or raise provider.timeout_seconds."
        else:
            return self.cut()
        return Failure(ProviderError(advice), transient=True)

    def cut(self) -> Failure:
        advice = "Try again; if it keeps happening, check the server at provider.base_url."
        return Failure(
            ProviderError(f"{self.url} hung up before the reply was complete. {advice}"), transient=True
        )

    def nonsense(self, body: bytes, api: str) -> Failure:
        what = "an HTML page" if _is_html(body) else repr(self._brief(body[:80].decode(errors="replace")))
        advice = f"Check that provider.base_url is the address of a {api}, or change provider.protocol."
        return Failure(
            ProviderError(f"{self.url} answered with {what}, not a reply. {advice}"), transient=False
        )

    def unusable(self, why: InputError) -> Failure:
        return Failure(ProviderError(f"The reply of {self.url} cannot be used: {why}"), transient=False)

    def event(self, error: object) -> Failure:
        """An error that came inside a stream, after HTTP 200."""
        match error:
            case {"code": int(code)} if 400 <= code < 600:
                status = code
            case {"type": str(kind)}:
                status = _STATUSES.get(kind, 500)
            case _:
                status = 500
        return self.response(status, {}, json.dumps({"error": error}).encode())

    def response(self, status: int, headers: Mapping[str, str], body: bytes) -> Failure:
        said, wait = self._brief(_message(body)), _wait(headers)
        if status in (400, 413) and is_too_long(body.decode(errors="replace")):
            sizes = sorted(map(int, re.findall(r"(\d+) (?:tokens|maximum)", said)), reverse=True)
            tokens, maximum = sizes if len(sizes) == 2 else (None, None)
            advice = f"The provider says: {said}. Lower context.budget.max_input_tokens."
            return Failure(PromptTooLongError(advice, tokens, maximum), transient=False)
        line = f"{self.url} answered {status}{said and f' ({said})'}."
        if status in (400, 404, 410) and _NO_MODEL.search(said):
            advice = f"{self.model} is unknown or retired. Change provider.default_model (or [models])."
            return Failure(UnknownModelError(f"{line} {advice}", status), transient=False)
        error = ProviderError(f"{line} {self._advice(status, said, wait)}", status)
        usual = status in (408, 409, 429) or status >= 500
        transient = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), usual)
        return Failure(error, transient=transient, wait=wait, complaint=said if status in (400, 422) else "")

    def _advice(self, status: int, said: str, wait: float | None) -> str:
        variable = self.settings.api_key_env or "the variable that provider.api_key_env names"
        match status:
            case 401 | 403 if not self.key:
                return f"It needs a key: set {variable}."
            case 401 | 403:
                return f"Check the key in {variable}, and that it may use this server and model."
            case 400 if re.search("max_(completion_)?tokens", said):
                return "Lower context.budget.reserve_output_tokens."
            case 400 if "reasoning_effort" in said or "support tools" in said:
                return "Use a model that takes tools here, or set context.include_raw_on_demand = false."
            case 402:
                return "Check the account's credit."
            case 413:
                return "Lower context.budget.max_input_tokens."
            case 429 if wait:
                return f"Try again in {wait:.0f} s."
            case 429:
                return "Wait, or check the account's spending limit."
            case _ if status < 400 or status in (404, 405):
                return "Check provider.base_url, its path if it is a gateway, and provider.protocol."
            case _ if status >= 500:
                return "The server is in trouble. Try again later, or raise provider.max_retries."
        return "Check the [provider] settings."

    def _brief(self, text: str) -> str:
        """Servers' words go on one line, without the key that some of them echo."""
        text = text.replace(self.key, "***") if len(self.key) > 6 else text
        return "".join(filter(str.isprintable, " ".join(mend(text).split())))[:240].rstrip(".")


def is_too_long(complaint: str) -> bool:
    return bool(_TOO_LONG.search(complaint)) or "context_length_exceeded" in complaint


def _message(body: bytes) -> str:
    with suppress(ValueError):
        match from_json(body):
            case (
                {"error": {"message": str(said)} | str(said)} | {"message": str(said)} | {"detail": str(said)}
            ):
                return said
    return "an HTML page" if _is_html(body) else body.decode(errors="replace")


def _is_html(body: bytes) -> bool:
    return body.lstrip().startswith(b"<")


def _wait(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
