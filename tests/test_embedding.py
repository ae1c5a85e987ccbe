"""Recall by meaning: with the real default model, and with embedders that come and go."""

import shutil
import threading
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from harness.config import Config
from harness.recall import embedders
from harness.store.index.vectors import Vectors, packed
from tests.support import chatter, current, eventually, exchange

DEFAULT = {"embedding": Config().models.embedding}


@pytest.fixture(scope="module")
def model():
    try:
        return embedders.load(Config())
    except OSError:
        pytest.skip("the default embedder is not cached, and the hub is out of reach")


class Letters:
    """Counts letters, in as many dimensions as it is told."""

    def __init__(self, size, gate=None):
        self.name, self.size, self.gate, self.texts = "letters", size, gate, []

    def embed(self, texts):
        if self.gate and threading.current_thread().name == "harness-embedder" and "kiln" in "".join(texts):
            self.gate.wait(20)
        self.texts += texts
        rows = [np.bincount([ord(c) % self.size for c in text], minlength=self.size) for text in texts]
        return embedders.normalised(np.array(rows, float))


def test_a_hit_that_only_one_of_the_two_searches_knows_is_recalled(opened, model):
    h = opened(models=DEFAULT, budget={"max_input_tokens": 2000})
    facts = exchange("My puppy keeps chewing the sofa.") + exchange("It printed QX-7731 and stopped.")
    h.record("s", chatter(30) + facts + chatter(30, seed=1))
    h.flush()
    assert "puppy" in current(h.prompt("s", "Which pet do I own?").request)
    assert "QX-7731" in current(h.prompt("s", "Remind me about QX-7731").request)
    assert not h.prompt("s", "thanks").recalled


def test_the_english_model_is_not_trusted_with_chinese(model):
    assert not embedders.reads_chinese(model)


def test_a_model_in_a_folder(opened, model):
    from huggingface_hub import hf_hub_download

    Path("mine").mkdir()
    for source, name in (("tokenizer.json", "tokenizer.json"), ("onnx/model_quantized.onnx", "model.onnx")):
        shutil.copy(hf_hub_download(DEFAULT["embedding"], source, local_files_only=True), f"mine/{name}")
    h = opened(models={"embedding": "mine"})
    h.record("s", chatter(5) + exchange("My puppy keeps chewing the sofa."))
    h.flush()
    assert h.search("dog", session="s")[0].turn == 6


def test_without_a_working_embedder_recall_runs_on_keywords_and_says_so_once(opened, caplog):
    h = opened(models={"embedding": "./nowhere"})
    h.record("s", exchange("The gate code is 4471.") + chatter(20))
    h.flush()
    assert all("4471" in current(h.prompt("s", "The gate code?").request) for _ in range(3))
    assert caplog.text.count("Recall is by keywords") == 1 and "tokenizer.json" in caplog.text


def test_a_turn_never_waits_for_the_backlog(opened):
    embedder = Letters(32, gate=threading.Event())
    h = opened(embedder=embedder)
    h.record("s", chatter(30) + exchange("The gate code is 4471.") + chatter(20))
    assert "4471" in current(h.prompt("s", "The gate code?").request) and h.ask("s", "Hi") == "Noted."
    embedder.gate.set()


def test_another_embedder_makes_all_vectors_again_and_the_same_one_none(opened):
    made = []
    for size in (32, 32, 48):
        with opened(embedder=(embedder := Letters(size))) as h:
            h.record("s", exchange("The gate code is 4471.") + chatter(20), whole=True)
            if size == 48:  # with no flush: it happens in the background
                assert eventually(lambda embedder=embedder: "The gate code is 4471." in embedder.texts)
            h.flush()
            assert h.search("gate code", session="s")[0].turn == 1
            made.append("The gate code is 4471." in embedder.texts)
    assert made == [True, False, True]


def test_the_shortlist_keeps_the_nearest_of_vectors_that_all_lean_one_way():
    random = np.random.default_rng(0)
    rows = embedders.normalised(random.normal(size=(20_000, 100)) + 3)
    vectors = Vectors()
    vectors.extend([(number, packed(row)) for number, row in enumerate(rows)])
    for number in (3, 19_999):
        query = embedders.normalised(rows[number][None] + random.normal(size=100) * 0.01)[0]
        passages, similarity = vectors.nearest(query, 200)
        assert passages[similarity.argmax()] == number


@pytest.mark.parametrize(
    ("said", "asked"), [("yesterday", "What happened on 6 May 2023?"), ("昨天", "2023年5月6日发生了什么？")]
)
def test_a_relative_date_is_found_by_the_day_that_it_meant(opened, said, asked):
    h = opened(budget={"max_input_tokens": 2000})
    days = [m | {"at": f"2023-{month}-01"} for month in ("04", "06") for m in chatter(30, seed=month)]
    h.record("s", days[:60] + exchange(f"Ran a marathon {said}.", at="2023-05-07T10:00:00Z") + days[60:])
    assert "2023-05-07\nblock-031 user: Ran a marathon" in current(
        h.prompt("s", asked, at=datetime.now(UTC)).request
    )


def test_a_follow_up_borrows_the_message_before(opened):
    h = opened(context={"recent_turns": 1})
    h.record("s", exchange("Our two ferries are the Petrel and the Skua.") + chatter(40))
    h.record("s", exchange("What is the first of our ferries called?", "The Petrel."))
    assert "Skua" in current(h.prompt("s", "And the second one?").request)


def test_an_endpoint_as_the_embedder_gets_its_own_key_and_may_fail(opened, server, caplog):
    models = {"embedding": f"{server.url}/v1", "embedding_model": "text-embedding-3-small"}
    server.embed = lambda text: [float("puppy" in text or "dog" in text), 0.1, len(text) % 3 / 10]
    with opened(models=models | {"embedding_api_key_env": "STANDIN_KEY"}) as h:
        h.record("s", chatter(5) + exchange("My puppy keeps chewing the sofa."))
        h.flush()
        assert h.search("dog", session="s")[0].turn == 6
    h = opened(models=models)
    assert h.search("puppy", session="s")[0].turn == 6 and "answered 401" in caplog.text
