"""POST /v1/embeddings."""

import base64
import math
import re
import struct
from zlib import crc32

from .shapes import fields
from .tokens import WIDE, text_tokens

DIMENSIONS = 256
REQUEST = (
    {"input": (str, list)},  # a local server has one model, and needs no name
    {"model": (str,), "encoding_format": (str,), "dimensions": (int,), "user": (str,)},
)


def bag_of_words(text):
    """A unit vector. Texts are as near as the words, or Chinese characters, that they share."""
    vector = [0.0] * DIMENSIONS
    spaced = WIDE.sub(lambda run: f" {' '.join(run[0])} ", text.lower())
    for word in re.findall(r"\w+", spaced) or [""]:
        vector[crc32(word.encode()) % DIMENSIONS] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]


def complaints(body):
    yield from fields("", body, REQUEST)
    texts = _texts(body)
    if not 0 < len(texts) <= 2048 or not all(text and isinstance(text, str) for text in texts):
        yield "input: expected 1 to 2048 strings, none of them empty"
    if max(map(text_tokens, texts)) > 8192 or sum(map(text_tokens, texts)) > 300_000:
        yield "input: the maximum context length is 8192 tokens, and 300000 for a request"
    if body.get("encoding_format") not in (None, "float", "base64"):
        yield "encoding_format: Input should be 'float' or 'base64'"


def answer(body, embed):
    vectors = [list(map(float, embed(text))) for text in _texts(body)]
    if body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack(f"<{len(each)}f", *each)).decode() for each in vectors]
    tokens = sum(map(text_tokens, _texts(body)))
    return {
        "object": "list",
        "model": body.get("model", "bag-of-words"),
        "data": [{"object": "embedding", "index": i, "embedding": each} for i, each in enumerate(vectors)],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def _texts(body):
    return [body["input"]] if isinstance(body["input"], str) else body["input"]
