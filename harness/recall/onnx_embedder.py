"""A sentence model on onnxruntime, from a folder or the Hugging Face hub."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from harness.errors import EmbedderError
from harness.recall.embedders import Vectors, normalised

# Both libraries report their use unless these are set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_MODELS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MAX_TOKENS = 256
# So long a run without a space is data, such as base64. It is the dearest text to embed, and means nothing.
_DATA = re.compile(r"(?<![!-~])([!-~]{32})[!-~]{288,}")


class OnnxEmbedder:
    def __init__(self, name: str, folder: Path, model: str) -> None:
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # it runs beside the conversation, and must leave it a core
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        self.name = f"{name} {model} {(folder / model).stat().st_size}"
        self._tokenizer = tokenizer.compile()
        self._model = onnxruntime.InferenceSession(folder / model, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._model.get_inputs()]
        self._pooled_tokens = 1 if pooling.get("pooling_mode_cls_token") else None

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One text a run: an int8 model scales each batch as a whole, so company would change a vector."""
        return normalised(np.stack([self._embed(text) for text in texts]))

    def _embed(self, text: str) -> Vectors:
        words = _DATA.sub(r"\1", text[: _MAX_TOKENS * 16])
        ids = np.array([self._tokenizer.encode(words).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._model.run(None, {name: known[name] for name in self._inputs})[0][0]
        return np.asarray(output[: self._pooled_tokens].mean(axis=0) if output.ndim == 2 else output)


def load(name: str, *, download: bool) -> OnnxEmbedder | None:
    """An absolute path is a folder. Anything else is a name on the hub, which is asked only once."""
    folder = Path(name) if Path(name).is_absolute() else _cached(name)
    if folder is None:
        if not download:
            return None
        folder = _fetched(name)
    model = _model_in(folder)
    if model is None:
        raise EmbedderError(f"{name} needs a {_TOKENIZER} and one of {', '.join(_MODELS)}.")
    return OnnxEmbedder(name, folder, model)


def _model_in(folder: Path) -> str | None:
    found = (model for model in _MODELS if (folder / model).is_file())
    return next(found, None) if (folder / _TOKENIZER).is_file() else None


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, _TOKENIZER)
    folder = Path(tokenizer).parent if isinstance(tokenizer, str) else None
    return folder if folder and _model_in(folder) else None


def _fetched(name: str) -> Path:
    """The model comes last, so that a download that was cut short is not taken for a whole one."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    folder = Path(hf_hub_download(name, _TOKENIZER)).parent
    for file in (_POOLING, *_MODELS):
        with suppress(EntryNotFoundError):  # the hub has just answered, so the file is not there
            hf_hub_download(name, file)
        if _model_in(folder):
            break
    return folder
