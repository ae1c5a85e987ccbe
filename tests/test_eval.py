"""`harness eval`, the measures behind it, and the benchmarks' use of them."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.baselines import BM25, SYSTEM, Packer
from harness import Harness, config, tokens
from harness.cli import main
from harness.evaluation import cases, measures
from harness.evaluation.billing import Cache
from harness.evaluation.comparison import compare
from harness.messages import text_block
from tests.standin import Fault, count, request_text
from tests.support import chatter, current, exchange, is_worker, minutes_for, prose

CASE = {
    "messages": [*exchange("The boathouse code is 4417."), *chatter(30, words=120)],
    "questions": [
        {"question": "What is the boathouse code?", "answer": 4417, "evidence": [0]},
        {"question": "Who keeps the bees?", "answer": "Ines"},
        {"question": "Anything else?"},
    ],
}


@pytest.fixture(autouse=True)
def configured(server):
    Path("config.toml").write_text(
        f'provider = {{ base_url = "{server.url}", api_key_env = "STANDIN_KEY", max_retries = 0 }}\n'
        'models.embedding = "none"\nmemory.l1_session_store = "index"\n'
    )
    Path("case.json").write_text(json.dumps(CASE))


@pytest.fixture
def run(capsys):
    def run_(*arguments, status=0):
        assert main(["eval", *arguments]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else out + err

    return run_


def request(*texts):
    return {"messages": [{"role": "user", "content": [text_block(text) for text in texts]}]}


def test_a_message_counts_with_four_fifths_of_its_pieces():
    pieces = [letter * 24 for letter in "abcde"]
    message = "Ines: " + ", ".join(pieces).upper()
    assert measures.recalls(request(*pieces[:4]), [message], 1000)
    assert not measures.recalls(request(*pieces[:3]), [message], 1000)


def test_a_question_needs_all_its_evidence_and_a_request_that_fits():
    sent = request("密钥是 256 位。", "It is blue")
    size = measures.size(sent)
    assert measures.recalls(sent, ["密钥是256位", "it is blue!"], size)
    assert not measures.recalls(sent, ["it is blue!"], size - 1)
    assert not measures.recalls(sent, ["it is blue", "it is red"], size)
    assert not measures.recalls(sent, ["👍"], size)


def test_a_request_is_as_large_as_the_stand_in_finds_it(h):
    h.record("s", CASE["messages"])
    sent = h.prompt("s", "What is the boathouse code?").request
    assert 0 <= measures.size(sent) - count(sent) <= 3  # the tools as one list, or one by one


@pytest.mark.parametrize(
    ("reply", "expected", "held"),
    [
        ("We chose **postgresql-16**.", "PostgreSQL 16", True),
        ("是18分钟。", "18 分钟", True),
        ("It has 1,680 of them.", "168", False),
        ("In 2024.", "4", False),
        ("No idea.", "?", False),
    ],
)
def test_an_answer_holds_the_expected_text(reply, expected, held):
    assert measures.holds(reply, expected) is held


@pytest.mark.parametrize("mode", ["summary_with_iri", "window", "full"])
def test_the_simulated_bill_is_the_stand_ins_for_the_same_conversation(opened, server, mode):
    budget = {"max_input_tokens": 100_000 if mode == "full" else 3000, "token_ratio": 1}
    h = opened(budget=budget, context={"history_mode": mode}, batch={"use_model": mode == "summary_with_iri"})
    replies = (message["content"] for message in CASE["messages"][1::2])
    server.respond = lambda body: minutes_for(body) if is_worker(body) else next(replies)
    for number, message in enumerate(CASE["messages"][::2], 1):
        h.ask("s", message["content"])
        if number % 5 == 0 or number == 31:
            h.flush()
    cache = Cache()
    assert sum(cache.bill(seen.body) for seen in server.seen) == pytest.approx(server.billed, rel=0.005)

    (row,) = compare(cases.read(Path("case.json")), config.load(), modes=[mode], budgets=[3000])
    worker = sum(seen.billed for seen in server.seen if is_worker(seen.body))
    assert row.worker_tokens == worker
    assert row.billed_tokens == pytest.approx(server.billed, rel=0.1)  # the summaries differ


def test_only_what_is_before_a_breakpoint_is_cached():
    sent, cache = request(prose(1, 900), "Well?"), Cache()
    whole, tail = measures.size(sent), measures.size(request("Well?"))
    assert [cache.bill(sent), cache.bill(sent)] == [whole, whole]
    sent["messages"][0]["content"][0]["cache_control"] = {"type": "ephemeral"}
    assert [cache.bill(sent), cache.bill(sent)] == [(whole - tail) * price + tail for price in (1.25, 0.1)]


def test_the_samples_need_no_model_and_leave_no_store(run, server):
    shown = run("--budget", "3000")
    assert all(word in shown for word in ("summary_with_iri", "window", "unlimited", "No model was called"))
    assert not server.seen
    assert {path.name for path in Path().iterdir()} == {"config.toml", "case.json"}


def test_the_configs_graph_server_is_left_alone(run, oxigraph):
    with Path("config.toml").open("a") as file:
        file.write(f'memory.l0_graph_endpoint = "{oxigraph.url}"\n')
    run("case.json", "--mode", "window")
    with Harness.open() as h:
        assert h.sessions() == []


def test_there_is_a_row_for_each_mode_and_budget(run):
    rows = run("case.json", "--budget", "2000", "--budget", "20000", "--budget", "2000", "--json")
    assert [(row["mode"], row["budget"], row["evidence_recall"]) for row in rows] == [
        ("summary_with_iri", 2000, 1),
        ("summary_with_iri", 20000, 1),
        ("window", 2000, 0),
        ("window", 20000, 1),
        ("full", None, 1),
    ]
    assert all(row["answers"] is None and row["request_tokens"] <= (row["budget"] or 1e9) for row in rows)


def test_each_model_is_asked_each_question_on_its_own(run, server):
    server.respond = lambda body: "4417" if "4417" in request_text(body) else "No idea."
    rows = run("case.json", "--mode", "full", "--ask", "--model", "claude-haiku-5-5", "--json")
    assert [(row["model"], row["answers"]) for row in rows] == [
        ("claude-sonnet-5-5", 0.5),
        ("claude-haiku-5-5", 0.5),
    ]
    assert [current(seen.body) for seen in server.seen] == [q["question"] for q in CASE["questions"][:2]] * 2
    assert "What is the boathouse code?" not in request_text(server.seen[1].body)


def test_a_full_history_that_outgrows_the_model_answers_nothing(run, server):
    server.window = 2000
    assert run("case.json", "--mode", "full", "--ask", "--json")[0]["answers"] == 0


def test_a_failing_model_is_not_a_wrong_answer(run, server):
    server.script(Fault.status(401))
    assert run("case.json", "--ask", status=1).count("\n") == 1


def test_a_broken_embedder_is_not_measured_as_keywords(run, tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("broken")
    Path("broken.toml").write_text(f'models.embedding = "{tmp_path}"')
    assert "cannot be loaded" in run("case.json", "--config", "broken.toml", status=1)
    assert run("case.json", "--config", "broken.toml", "--mode", "window", "--json")


def test_any_transcript_can_be_billed(run):
    call = {"id": "c1", "function": {"name": "read", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "content": "Welcome."},
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Read it."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "The tide turns at six."},
        {"role": "user", "content": " "},
        {"role": "user", "content": "Well?"},
    ]
    Path("odd.jsonl").write_text(json.dumps({"messages": messages}))
    for row in run("odd.jsonl", "--json"):
        assert row["billed_tokens"] and row["evidence_recall"] is row["request_tokens"] is None


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"messages": []}, "line 2: a case is"),
        ({"questions": "Why?"}, "line 2: a case is"),
        ({"messages": [{"role": "cat", "content": "Mew"}]}, "line 2, message 1: its role"),
        ({"questions": ["Why?"]}, "line 2, question 1: a question is"),
        ({"questions": [{"question": "Why?", "evidence": [62]}]}, "indexes from 0 to 61"),
        ({"questions": [{"question": "Why?", "evidence": [-1]}]}, "question 1: its evidence"),
        ({"questions": [{"question": "Why?", "evidence": 0}]}, "question 1: its evidence"),
        ({"questions": [{"question": "Why?", "answer": ["a"]}]}, "question 1: its answer"),
        ({"questions": [{"question": "Why?", "at": "soon"}]}, "question 1: its time"),
    ],
)
def test_bad_input_is_named_in_one_line(run, change, complaint):
    Path("bad.jsonl").write_text(f"{json.dumps(CASE)}\n{json.dumps(CASE | change)}\n")
    shown = run("bad.jsonl", status=1)
    assert complaint in shown and shown.count("\n") == 1


def test_a_baseline_fills_its_budget_and_no_more():
    (case,) = cases.read(Path("case.json"))
    question = case.questions[0]
    ranking = BM25([message["content"] for message in CASE["messages"]]).rank(question.text)
    sent = Packer(case.messages).request(question.text, ranking, 2000)
    assert tokens.count(SYSTEM) == 150
    assert len(sent["messages"]) == 5 and measures.size(sent) > 1950
    assert measures.recalls(sent, question.evidence, 2000)


def test_the_recall_benchmark_runs(tmp_path):
    (tmp_path / "locomo.jsonl.gz").write_bytes(gzip.compress(json.dumps(CASE).encode()))
    options = "recall --set locomo --system keywords --system bm25 --jobs 1 --data".split()
    command = [sys.executable, "-m", "benchmarks", *options, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True)
    assert done.stdout.count("| 1.000 (") == 4
