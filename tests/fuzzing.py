"""Sound input made slightly wrong, and a server that answers with whatever it is given."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ODD = [
    *(None, True, False, 0, -1, 1, 2, 10**30, 0.5, float("nan"), float("inf")),
    *("", " ", "x", "\0", "\ud800", "中\u2028", "a" * 300, "{", "[1]", '{"a": "\\udc00", "b": 1e999}'),
    *(
        "text",
        "tool_use",
        "tool_result",
        "thinking",
        "image",
        "document",
        "user",
        "assistant",
        "system",
        "tool",
    ),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00", "2026-03-31T10:00:00+23:59:59.5"),
    *([], [None], ["x"], [[]], [{}], {}, {"type": "text"}, {"type": []}, {"type": "x"}),
]


def mutated(value, random):
    """A copy of JSON with a few values replaced, dropped or doubled."""
    holder = [json.loads(json.dumps(value))]
    for _ in range(random.randint(1, 3)):
        if not (places := list(_places(holder[0]))):
            break
        (parent, key), (other, its_key) = random.choice(places), random.choice(places)
        match random.randrange(6):
            case 0:
                del parent[key]
            case 1:
                parent[key] = json.loads(json.dumps(other[its_key]))
            case 2 if isinstance(parent, list):
                parent.insert(key, json.loads(json.dumps(other[its_key] if other is parent else parent[key])))
            case _:
                parent[key] = json.loads(json.dumps(random.choice(ODD)))
    return holder[0]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def strung(pieces, random, most=12):
    return "".join(random.choice(pieces) for _ in range(random.randint(1, most)))


def nested(depth):
    """As text, since Python cannot write so deep a value."""
    return '{"a":' * depth + "1" + "}" * depth


def stream_of(events):
    return b"".join(
        b"data: %s\n\n" % (b"[DONE]" if e == "[DONE]" else json.dumps(e).encode()) for e in events
    )


@contextmanager
def canned():
    """A server at `.url` that gives each of `.answers` once, and the last for ever. See `.requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(self.rfile.read(int(self.headers["content-length"])))
            body = server.answers.pop(0) if len(server.answers) > 1 else server.answers[0]
            self.send_response(server.status)
            self.send_header("content-type", "text/event-stream" if body[:5] == b"data:" else "text/plain")
            for header in server.headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.status = f"http://127.0.0.1:{server.server_port}", 200
        server.answers, server.requests, server.headers = [], [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def strict(text):
    """JSON as a provider reads it: no NaN, and no half of a surrogate pair."""
    value = json.loads(text)
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value
