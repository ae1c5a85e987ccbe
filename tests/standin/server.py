"""The stand-in's HTTP server, and its record of what it was asked."""

import json
import socket
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import chat, chat_rules, embeddings, replies
from .cache import Cache, usage
from .models import CHAT_MODELS, MODELS
from .replies import Fault
from .rules import messages_violation
from .tokens import running_sizes

PRICES = {"input_tokens": 1, "cache_creation_input_tokens": 1.25, "cache_read_input_tokens": 0.1}
TOO_LONG = "prompt is too long: {0} tokens > {1} maximum"
CHAT_TOO_LONG = (
    "This model's maximum context length is {1} tokens. However, your messages resulted in {0} tokens."
)
MAX_BYTES = 128 << 20
PAGE = b"<!DOCTYPE html>\n<html><head><title>Gateway</title></head><body><h1>Not an API</h1></body></html>\n"


@dataclass
class Seen:
    """One request to /v1/messages, /v1/chat/completions or /v1/embeddings."""

    body: dict
    headers: dict  # names in lower case
    status: int | None = None  # None if no answer was sent
    tokens: int = 0  # the size of the prompt
    usage: dict = field(default_factory=usage)  # zeros unless the model began to answer
    refusal: str | None = None  # the stand-in's own complaint, never a scripted fault's
    chat: bool = False  # whether it came to /v1/chat/completions

    @property
    def billed(self):
        return sum(self.usage[kind] * price for kind, price in PRICES.items())


class StandIn:
    """Serves inside a with block. An exception in a test's own answer is raised when the block ends."""

    def __init__(
        self,
        ratio=1.0,
        wide_ratio=None,
        overhead=0,
        window=1_000_000,
        key="test-key",
        prefix="",
        thinks=False,
    ):
        self.ratio, self.wide_ratio, self.overhead, self.window = ratio, wide_ratio, overhead, window
        self.key, self.prefix, self.thinks = key, prefix, thinks
        self.seen, self.embedded = [], []  # requests for replies, and for embeddings
        self.embed = embeddings.bag_of_words  # from one text to its vector
        self.respond = lambda body: "Noted."
        self._script = deque()
        self._cache, self._chat_cache = Cache(), chat.PrefixCache()
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.prefix}"
        return self

    def __exit__(self, *_):
        self._server.stop()
        if self._server.crashes:
            raise self._server.crashes[0]

    @property
    def refused(self):
        return [seen for seen in self.seen + self.embedded if seen.refusal and seen.status == 400]

    @property
    def billed(self):
        return sum(seen.billed for seen in self.seen)

    def script(self, *answers):
        """Queues answers, one for each valid request. When they run out, `respond` answers."""
        self._script.extend(answers)

    def advance(self, seconds):
        with self._lock:
            self._cache.now += seconds

    def _check_key(self, headers, openai=False):
        if self.key is None or headers.get("authorization") == f"Bearer {self.key}":
            return
        if openai:
            raise _Refusal(401, "Incorrect API key provided.")
        if headers.get("x-api-key") != self.key:
            raise _Refusal(401, "invalid x-api-key")

    def _measure(self, body, headers):
        betas = [name.strip() for name in headers.get("anthropic-beta", "").split(",")]
        if complaint := messages_violation(body, headers.get("anthropic-version"), betas):
            unknown_model = isinstance(body, dict) and complaint == f"model: {body.get('model')}"
            raise _Refusal(404 if unknown_model else 400, complaint)
        return running_sizes(body, self.ratio, self.wide_ratio, self.overhead)

    def _measure_chat(self, body):
        if complaint := chat_rules.violation(body):
            raise _Refusal(404 if complaint.startswith("The model `") else 400, complaint)
        return running_sizes(body, self.ratio, self.wide_ratio, self.overhead)

    def _admit(self, seen, raw):
        """Records a request and returns its running sizes, or refuses it."""
        try:
            seen.body = _parse(raw)
            self._check_key(seen.headers, seen.chat)
            sizes = self._measure_chat(seen.body) if seen.chat else self._measure(seen.body, seen.headers)
            model = (CHAT_MODELS if seen.chat else MODELS)[seen.body["model"]]
            seen.tokens, window = sizes[-1], min(self.window, model.window)
            if seen.tokens > window:
                raise _Refusal(400, (CHAT_TOO_LONG if seen.chat else TOO_LONG).format(seen.tokens, window))
        except _Refusal as refusal:
            seen.status, seen.refusal = refusal.args
            raise
        finally:
            self.seen.append(seen)
        return sizes

    def _choose(self, body):
        with self._lock:
            answer = self._script.popleft() if self._script else self.respond
        while callable(answer):
            answer = answer(body)
        if isinstance(answer, Fault) and not body.get("stream"):
            return answer.unstreamed()
        return replies.as_reply(answer) if isinstance(answer, str) else answer

    def _generate(self, seen, sizes, reply, fault):
        """The answer whole, and as the frames of a stream."""
        if seen.chat:
            model = CHAT_MODELS[seen.body["model"]]
            with self._lock:
                seen.usage = self._chat_cache.use(seen.body, sizes, self._cache.now, model.paid_writes)
            whole = chat.completion(reply, seen.body, seen.usage, model.shows_reasoning)
            data = (b"[DONE]" if c == "[DONE]" else _encode(c) for c in chat.chunks(whole, seen.body, fault))
            return whole, [b"data: %s\n\n" % each for each in data]
        with self._lock:
            read = self._cache.use(seen.body, sizes)
        message = replies.message(reply, seen.body, read, self.thinks)
        seen.usage = message["usage"]
        events = replies.events(message, fault)
        return message, [b"event: %s\ndata: %s\n\n" % (e["type"].encode(), _encode(e)) for e in events]


class _Refusal(Exception):
    """Takes a status and a message."""


def _parse(raw):
    def reject(constant):
        raise ValueError(f"{constant} is not a number")

    if len(raw) > MAX_BYTES:
        raise _Refusal(413, "Request exceeds the maximum size")
    try:
        return json.loads(raw.decode(), parse_constant=reject)
    except ValueError as problem:
        raise _Refusal(400, f"The request body is not valid JSON: {problem}") from None


def _encode(value):
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api, self.crashes, self.connections = api, [], set()
        self.stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def server_bind(self):
        self.socket.bind(self.server_address)  # without the base class's reverse DNS look-up
        self.server_address = self.server_name, self.server_port = self.socket.getsockname()

    def _serve(self):
        while not self.stopping.is_set():
            self.handle_request()

    def stop(self):
        self.stopping.set()
        with suppress(OSError):
            socket.create_connection(self.server_address).close()  # wakes _serve
        self._thread.join()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request, address):
        self.connections.add(request)
        super().process_request(request, address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            self.crashes.append(sys.exception())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def route(self):
        api, path = self.server.api, self.path.partition("?")[0]
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionAbortedError
        self.request_id = replies.new_id("req")
        self.openai = path.endswith(("/chat/completions", "/embeddings"))
        try:
            if (self.command, path) == ("POST", f"{api.prefix}/v1/messages"):
                self.answer(Seen(None, headers), raw)
            elif (self.command, path) == ("POST", f"{api.prefix}/v1/messages/count_tokens"):
                self.count_tokens(_parse(raw), headers)
            elif (self.command, path) == ("POST", f"{api.prefix}/v1/chat/completions"):
                self.answer(Seen(None, headers, chat=True), raw)
            elif (self.command, path) == ("POST", f"{api.prefix}/v1/embeddings"):
                self.embed(Seen(_parse(raw), headers))
            elif (self.command, path) == ("GET", f"{api.prefix}/v1/models"):
                self.list_models(headers)
            else:
                raise _Refusal(404, "Not found")
        except _Refusal as refusal:
            self.fail(Fault.status(*refusal.args))

    do_GET = do_POST = do_HEAD = do_PUT = do_DELETE = route

    def answer(self, seen, raw):
        api = self.server.api
        sizes = api._admit(seen, raw)
        answer = api._choose(seen.body)
        fault, reply = (answer, answer.partial) if isinstance(answer, Fault) else (None, answer)
        seen.status = fault.code if fault else 200
        if fault and not reply:
            self.fail(fault)
            return
        whole, frames = api._generate(seen, sizes, reply, fault)
        cut = fault is not None and fault.kind == "cut"
        if seen.body.get("stream"):
            self.stream(frames, reply.delay, reply.headers, cut)
        else:
            self.server.stopping.wait(reply.delay * len(frames))
            self.send(200, _encode(whole), reply.headers, cut)
        self.close_connection |= cut

    def embed(self, seen):
        api = self.server.api
        api._check_key(seen.headers, openai=True)
        seen.refusal = next(embeddings.complaints(seen.body), None)
        seen.status = 400 if seen.refusal else 200
        api.embedded.append(seen)
        if seen.refusal:
            raise _Refusal(400, seen.refusal)
        self.send(200, _encode(embeddings.answer(seen.body, api.embed)))

    def count_tokens(self, body, headers):
        self.server.api._check_key(headers)
        if isinstance(body, dict):
            if "max_tokens" in body:
                raise _Refusal(400, "max_tokens: Extra inputs are not permitted")
            body["max_tokens"] = min(model.max_output for model in MODELS.values())
        self.send(200, _encode({"input_tokens": self.server.api._measure(body, headers)[-1]}))

    def list_models(self, headers):
        self.server.api._check_key(headers)
        if "anthropic-version" not in headers:
            raise _Refusal(400, "anthropic-version: header is required")
        data = [
            {
                "type": "model",
                "id": name,
                "display_name": f"Claude {model.family.title()} {model.version}",
                "created_at": "2026-01-01T00:00:00Z",
                "lifecycle": "active",
                "max_input_tokens": min(self.server.api.window, model.window),
                "max_tokens": model.max_output,
            }
            for name, model in MODELS.items()
        ]
        page = {"data": data, "has_more": False, "first_id": data[0]["id"], "last_id": data[-1]["id"]}
        self.send(200, _encode(page))

    def fail(self, fault):
        if fault.kind == "html":
            self.send(fault.code, PAGE, {"content-type": "text/html"})
        elif fault.kind == "status":
            body = {"type": "error", "error": fault.error, "request_id": self.request_id}
            self.send(fault.code, _encode(chat.error(fault.error) if self.openai else body), fault.headers)
        else:
            self.server.stopping.wait(fault.seconds)
            self.close_connection = True

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in (
            {"x-request-id" if self.openai else "request-id": self.request_id} | headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()

    def send(self, status, data, headers=None, cut=False):
        self.begin(
            status, {"content-type": "application/json", "content-length": len(data)} | (headers or {})
        )
        if self.command != "HEAD":
            self.wfile.write(data[: len(data) // 2] if cut else data)

    def stream(self, frames, delay, headers, cut):
        usual = {"content-type": "text/event-stream; charset=utf-8", "transfer-encoding": "chunked"}
        self.begin(200, usual | headers)
        if not delay:  # two chunks, parted in mid-line, as a network may deliver them
            whole = b"".join(frames)
            frames = [whole[: len(whole) // 2], whole[len(whole) // 2 :]]
        for i, frame in enumerate(frames):
            if i and delay and self.server.stopping.wait(delay):
                raise ConnectionAbortedError
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))
        if not cut:
            self.wfile.write(b"0\r\n\r\n")
