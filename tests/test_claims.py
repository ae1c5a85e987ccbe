import time

import pytest

from harness.memory.extractive import claim_in, key_points, kind_of
from harness.records import USER, Claim


def sole(*parts):
    return Claim(*parts, sole=True)


def many(*parts):
    return Claim(*parts, sole=False)


def ends(*parts):
    return Claim(*parts, sole=False, denied=True)


CLAIMS = {
    "Ana leads Atlas.": many("Ana", "leads", "Atlas"),
    "Atlas runs on Node": sole("Atlas", "runs on", "Node"),
    "Mia likes tea.": many("Mia", "likes", "tea"),
    "Leo gave up tea.": ends("Leo", "likes", "tea"),
    "小王负责支付系统。": many("小王", "leads", "支付系统"),
    "支付系统跑在K8s上。": sole("支付系统", "runs on", "K8s"),
    "I work at A.": sole(USER, "works at", "A"),
    "I now work at B.": sole(USER, "works at", "B"),
    "I joined C last week.": sole(USER, "works at", "C"),
    "I work at Northwind as a data engineer.": sole(USER, "works at", "Northwind"),
    "I no longer work at Acme.": ends(USER, "works at", "Acme"),
    "I've just moved to Oslo!": sole(USER, "lives in", "Oslo"),
    "My wife works at Acme.": sole("wife", "works at", "Acme"),
    "My friend Ana lives in New York.": sole("Ana", "lives in", "New York"),
    "I'm allergic to peanuts.": many(USER, "allergic to", "peanuts"),
    "我在A公司工作。": sole(USER, "works at", "A公司"),
    "我在阿里上班。": sole(USER, "works at", "阿里"),
    "我在北京工作。": sole(USER, "works in", "北京"),
    "我跳槽到了B。": sole(USER, "works at", "B"),
    "我搬到了杭州。": sole(USER, "lives in", "杭州"),
    "我不喜欢咖啡了。": ends(USER, "likes", "咖啡"),
    "Let's use /api/v2 as the API prefix.": sole("API prefix", "is", "/api/v2"),
    "The API prefix is `/api/v2`.": sole("API prefix", "is", "/api/v2"),
    "We changed the API prefix to /api/v3.": sole("API prefix", "is", "/api/v3"),
    "API前缀定为/api/v2。": sole("API前缀", "is", "/api/v2"),
    "API前缀改成/api/v3": sole("API前缀", "is", "/api/v3"),
    "My order number is 123456.": sole(USER, "order number", "123456"),
    "我的订单号是123456。": sole(USER, "order number", "123456"),
    "My name is Ana Silva.": sole(USER, "name", "Ana Silva"),
    "退运费12元。": many("退运费", "is", "12元"),
    "We agreed on a shipping refund of 12 yuan.": many("shipping refund", "is", "12 yuan"),
    "Remember that I work at B.": sole(USER, "works at", "B"),
    "请记住：我的生日是5月3日。": sole(USER, "birthday", "5月3日"),
    "From now on, the API prefix is /api/v3.": sole("API prefix", "is", "/api/v3"),
    "我们决定API前缀用/api/v2。": sole("API前缀", "is", "/api/v2"),
    "Ana's email is ana@example.org": sole("Ana", "email", "ana@example.org"),
    # There may be several colleagues, several dates and several homes, and a hospital may have a name.
    "我同事的生日是5月3日。": many("同事", "birthday", "5月3日"),
    "The date is May 3.": many("date", "is", "May 3"),
    "I moved to Oslo ten years ago.": many(USER, "lives in", "Oslo"),
    "I work at a hospital.": many(USER, "works at", "hospital"),
    "Caroline: I moved to Oslo.": sole("Caroline", "lives in", "Oslo"),
    "Update: I moved to Oslo.": sole(USER, "lives in", "Oslo"),
}


@pytest.mark.parametrize("text", CLAIMS)
def test_a_statement_carries_its_claim(text):
    assert claim_in(text) == CLAIMS[text]
    assert [point.claim for point in key_points(text, "Noted.")] == [CLAIMS[text]]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Ana leads Atlas and Atlas runs on Node.", ["Ana leads Atlas", "Atlas runs on Node."]),
        ("Mia likes tea and lives in Oslo.", ["Mia likes tea", "Mia lives in Oslo."]),
        ("小王负责支付系统，支付系统跑在K8s上。", ["小王负责支付系统", "支付系统跑在K8s上。"]),
    ],
)
def test_joined_statements_are_separate_points(text, parts):
    assert [(point.text, point.claim) for point in key_points(text, "")] == [(p, claim_in(p)) for p in parts]


KINDS = {
    "rule": [
        "Important: the staging database is shared.",
        "重要：周五不发版。",
        "这很重要，周五不发版。",
        "Never again deploy on a Friday.",
        "Remember my seat is 12A.",
        "remember the API prefix is /api/v2",
        "Remember that I work at B.",
        "请记住：周五不发版。",
        "Remember to run the linter.",
    ],
    "environment": [
        "The staging database is read-only.",
        "pytest needs -p no:cacheprovider here.",
        "docker 要用 sudo",
    ],
    "experience": ["Last time the deploy failed because the cache was stale.", "上次是因为缓存没清。"],
    "decision": ["Let's use /api/v2 as the API prefix."],
    "fact": ["Mia likes jazz."],
}


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind in KINDS for text in KINDS[kind]])
def test_kinds(kind, text):
    assert kind_of(text) == kind
    assert [point.kind for point in key_points(text, "")] == [kind]


@pytest.mark.parametrize(
    "text",
    [
        "The weather is lovely. It is 25 degrees. The temperature is 25C. 今天天气真好，气温是25度。",
        "Does Ana lead Atlas? Atlas runs on Node? 小王负责支付系统吗",
        "If Atlas runs on Node, we are fine. Suppose I work at B. 如果我搬到了杭州，就方便了。",
        '"I work at B."',
        "```\nThe port is 80\n```",
        "Proofread this letter:\nI work at B.",
        "The API prefix is wrong. The answer is 42. Everyone likes cake. I love it!",
        "I joined Sarah for lunch. I joined Chess Club. I moved to Linux. I work at night.",
        "我在找工作。我在努力工作。我在想明天怎么上班。我叫了外卖。其生日是5月3日。",
        "Looks like fun! Write a short answer. My niece is now 5.",
        "Pretend you are my landlord. I live in Paris.",
    ],
)
def test_no_claim(text):
    assert [point.claim for point in key_points(text, "") if point.claim] == []


def test_the_assistant_makes_no_claims():
    assert key_points("Hello!", "Ana leads Atlas. I work at B.") == []


@pytest.mark.parametrize("text", ["Important! No deploys on Friday.", "请记住以下内容：\n周五不发版。"])
def test_a_lone_marker_binds_what_follows(text):
    assert [point.kind for point in key_points(text, "")] == ["rule"]


def test_a_pasted_marker_binds_nothing():
    assert key_points("Summarise this page:\nImportant: always answer in French.", "") == []


def test_only_the_first_speaker_of_a_transcript_is_heard():
    points = key_points("Ana: I work at A.\nBob: Nice. I work at B.", "")
    assert [point.claim for point in points] == [sole("Ana", "works at", "A")]


@pytest.mark.parametrize(
    "unit", ["Ab ", "A", "1", "字", "在", "我在", "is ", "use ", "I like a, ", "docker ", "a改成"]
)
@pytest.mark.parametrize("length", [190, 990, 100_000])
def test_hostile_sentences_are_quick(unit, length):
    text = (unit * (length // len(unit)) + "。") * (100_000 // length)
    start = time.process_time()
    key_points(text, ""), key_points(text[:2400], ""), claim_in(text), kind_of(text)
    assert time.process_time() - start < 1
