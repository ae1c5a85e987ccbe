"""A turn in one line: choose the clauses that carry most, fit them in, and report them as past."""

import re
from itertools import islice
from typing import NamedTuple

from harness.memory.extractive.decisions import hinted, is_decision
from harness.memory.extractive.length import is_chinese, shorten, size
from harness.memory.extractive.rules import rule_in
from harness.memory.extractive.sentences import is_question, prose, split, trim
from harness.memory.extractive.topics import terms

WORDS = 25
SHORT_REPLY = 12  # words; such a reply to a question is the answer itself, with no talk around it
SPEAKER = r"[A-Z][a-z]+: "
CLAUSE = (
    r", (?:and |but |so )?(?=(?:can|could|do|would|should) (?:you|I)\b|how |what |I\b|here's )"
    r"|[;；] ?| [-–—] "
)
# A number, or a capital that does not merely open a sentence.
SPECIFIC = r"(?a)[\dA-Z_十百千万](?<![.:] [A-Z])(?<!^[A-Z])(?<! I)[\w.,:%-]*"
PLEASANTRY = (
    r"(?i)(?:(?:that|this|it)(?:'s| is| sounds)|sounds|what an?|(?:i'm |i am |i'd be |so )?(?:glad|happy)"
    r"|you're \w+ ?(?:right|[.!])"
    r"|congrat|good luck|i hope|let me|let's break|feel free|if you (?:have|need)|as an ai|i (?:can|apologi)"
    r"|here(?:'s| are| is))"
    r"|听起来|很高兴|祝|希望|随时|恭喜|这.{0,8}[太很真]|我(?:完全|很)?理解"
)
PADDING = (
    r"\b(?:really|actually|basically|definitely|currently|just|very|kinda|please|also|I think|I guess"
    r"|a bit(?! of)) "
    r"|其实|真的|非常|特别(?!是)|一下|[呢吧啊呀啦](?=[，。！？]|$)"
)
VERBS = (
    "add|build|change|check|compare|continue|create|delete|describe|draft|explain|find|fix|generate|give|help"
    "|implement|list|look|make|move|open|read|remove|rename|review|rewrite|run|show|suggest|summari[sz]e|tell"
    "|translate|update|write"
)
# For each act, how a clause may open and how its report does then.
OPENINGS = {
    "asked": {
        r"how (?:do|can|should|could) (?:i|we) |how to ": "asked how to ",
        r"(?:c\w+ you (?:give me|suggest|recommend|provide)|do you have) (?:some |any )?": "asked for ",
        r"(?:can|could) you help me (?:with )?": "asked for help: ",
        rf"(?:can|could|would|will) you |i(?: want| need|'d like) you to |(?=(?:{VERBS}) )": "asked to ",
        r"请问|我想(?:问问?|知道)，?": "问",
        r"你?(?:能不能|能否|能|可以|请|麻烦)?你?帮我|请你?|麻烦你?": "要求",
    },
    "said": {r"i(?:'m trying| want| need|'d like|'m looking) to ": "wanted to "},
    "decided": {
        r"(?:(?:we|i)(?:'\w+| have| will| are)? |let's )?"
        r"(?:settled? on|go(?:ing)? with|went with|decided on|agreed on) ": "settled on ",
        r"(?:we|i)(?:'ve| have)? (?:decided|agreed) to |let's |we(?:'ll| will) ": "decided to ",
        r"(?:we|i)(?:'ve| have)? decided(?: that|:)? |(?:final )?(?:decision|decided): ": "decided: ",
        r"(?:我们?|咱们?)?(?:已经?|最终|最后)?决定了?[，：]?": "决定",
    },
}
REQUEST = "(?i)" + "|".join(OPENINGS["asked"])
LABELS = {"decided": "决定：", "asked": "问：", "said": "说：", "answered": "答："}


class Clause(NamedTuple):
    score: float
    place: tuple[int, ...]
    act: str  # a key of LABELS
    text: str
    words: frozenset[str]


def summarise(user: str, assistant: str) -> str:
    """One line of at most 25 words or 40 Chinese characters that reports what happened in a turn."""
    if re.match(SPEAKER, user) and re.match(SPEAKER, assistant):  # a transcript's labels
        user, assistant = user.partition(" ")[2], assistant.partition(" ")[2]
    said = _clauses(prose(user), None)
    topic = {word for clause in said for word in clause.words}
    replied = _clauses(prose(assistant), topic)
    if is_question(user.strip()[-200:]) and all(clause.act != "decided" for clause in replied):
        replied = _short_answer(assistant) or replied
    parts = _fit(_choose(said + replied))
    return shorten(_join(parts) if parts else _fallback(user, assistant), WORDS)


def _clauses(text: str, topic: set[str] | None) -> list[Clause]:
    """Score a message's likely clauses. A reply is judged by how it bears on the user's `topic`."""
    is_reply, hints = topic is not None, hinted(text)
    sentences = split(text[:8000]) + split(text[8000:][-1000:])[1:]
    first, figured, last = (2, 2, []) if is_reply else (8, 10, sentences[-4:])
    figures = (sentence for sentence in sentences[first:] if re.search(r"[0-9](?![.)])", sentence))
    found: list[Clause] = []
    for sentence in dict.fromkeys([*sentences[:first], *islice(figures, figured), *hints, *last]):
        place = (is_reply, text.find(sentence, 0, 20_000) % 20_001)
        whole = trim(sentence)
        settles = sentence in hints and is_decision(whole, by_user=not is_reply)
        binds = settles or (not is_reply and bool(rule_in(whole)))
        for clause in [whole] if is_reply or binds else map(trim, re.split(CLAUSE, whole)[:6]):
            words, specifics = set(terms(clause)), len(re.findall(SPECIFIC, clause))
            asks = is_question(clause) or (not is_reply and re.match(REQUEST, clause))
            act = "decided" if settles else "answered" if is_reply else "asked" if asks else "said"
            score = (
                min(len(words), 6) / 2 + min(specifics, 3) + (not found and len(words) > 1) + (act == "asked")
            )
            score += 2 * (sentence in hints and specifics > 0)
            if binds:
                score += 4
            elif re.match(PLEASANTRY, clause) or (is_reply and asks):
                score -= 4
            if topic is not None:
                score += min(len(topic & words), 2) / 2 - 3 - 2 * clause.endswith((":", "："))
            if words and score > 0:
                found.append(Clause(score, (*place, len(found)), act, clause, frozenset(words)))
    return found


def _short_answer(reply: str) -> list[Clause]:
    answer = " ".join(prose(reply).split()) if len(reply) < 200 else ""
    answer = trim(answer) or answer
    if not answer or size(answer) > SHORT_REPLY or is_question(answer) or re.match(PLEASANTRY, answer):
        return []
    return [Clause(4, (True,), "answered", answer, frozenset([answer]))]


def _choose(clauses: list[Clause]) -> list[Clause]:
    """Decisions, the user's best clause, the question, then the rest: each only if it adds something."""
    ranked = sorted(clauses, key=lambda clause: -clause.score)
    decisions = [clause for clause in ranked if clause.act == "decided"]
    users = [clause for clause in ranked if clause.act in ("asked", "said")]
    questions = [clause for clause in users if clause.act == "asked" and len(clause.words) > 1]
    chosen, seen = list[Clause](), set[str]()
    for clause in decisions[:2] + users[:1] + questions[:1] + ranked[:5]:
        if not chosen or (len(clause.words - seen) > len(clause.words) / 3 and clause.score >= 1.5):
            chosen.append(clause)
            seen |= clause.words
    return chosen


def _fit(chosen: list[Clause]) -> dict[Clause, str]:
    """Share out the line. The first clause leaves room for a weighty second; others go in nearly whole."""
    room, parts = float(WORDS), dict[Clause, str]()
    weighty = [clause for clause in chosen[1:2] if clause.act in ("decided", "asked") or clause.score >= 4]
    for clause in chosen[:4]:
        report = _report(clause)
        share = room = room - (0.2 if report.isascii() else 0.7)  # its punctuation
        if weighty and not parts and (clause.act == "decided" or clause.score < weighty[0].score + 2):
            share -= min(size(_report(weighty[0])) + 1, 10)
        cut = report if size(report) <= share else _condense(report, int(share)) if share >= 6 else ""
        is_stump = not cut or (cut.endswith("…") and size(cut) < 0.7 * size(report))
        if not parts or not is_stump or (cut and clause in weighty):
            parts[clause], room = cut, room - size(cut)
    return parts


def _report(clause: Clause) -> str:
    text = re.sub(PADDING, "", clause.text.replace("`", "")).rstrip(".!?:,。！？：， ")
    for opening, report in OPENINGS.get(clause.act, {}).items():
        if found := re.match(f"(?i){opening}", text):
            return report + (text[found.end() :] if found[0] else text[0].lower() + text[1:])
    return LABELS[clause.act] + text if is_chinese(text) else f"{clause.act}: {text}"


def _condense(report: str, words: int) -> str:
    """Fit a report into `words`: drop its emptiest phrases, then words before a late name or number."""
    label, body = re.split(r"(?<=[ ：问求定])(?!：)", report + " ", maxsplit=1)
    phrases = re.split(r"(?<=，)|(?<=, )(?!\d)", body)[:12]
    worth = {phrase: _worth(phrase) + 1.5 * (phrase == phrases[0]) for phrase in reversed(phrases)}
    for phrase in sorted(worth, key=worth.__getitem__)[:-1]:
        length = size(label + "".join(phrases))
        if length > words and length - size(phrase) >= words / 2:
            phrases.remove(phrase)
    report = label + "".join(phrases).rstrip(",， ")
    cut = shorten(report, words)
    lost = re.compile(SPECIFIC).search(report, len(cut) - 1) if cut != report and words >= 10 else None
    if not lost:
        return cut
    tail = shorten(report[lost.start() :], words // 2)
    return shorten(report[: lost.start()], int(words - size(tail) - 0.2)).rstrip("… ") + "… " + tail


def _worth(phrase: str) -> float:
    cued = 6 * is_decision(phrase) + 2 * bool(re.search("怎么|如何|什么|哪|吗|多少|能不能|是不是", phrase))
    return cued + 2 * len(re.findall(SPECIFIC, " " + phrase)) + min(len(terms(phrase)), 5) / 3


def _join(parts: dict[Clause, str]) -> str:
    line = previous = ""
    for clause in sorted(parts, key=lambda clause: clause.place):
        part = re.sub(r"^(?:\w+: |.：)", "", parts[clause]) if clause.act == previous else parts[clause]
        line, previous = line + part + ("；" if is_chinese(part) else "; "), clause.act
    line = line[0].upper() + line[1:].rstrip("；; ")
    return line if line.endswith("…") else line + ("。" if is_chinese(line) else ".")


def _fallback(user: str, assistant: str) -> str:
    """Report a turn that has no prose worth choosing from: a greeting, bare code, or nothing."""
    for text, english, chinese in (user, "Said: ", "说："), (assistant, "Answered: ", "答："):
        if line := shorten(prose(text[:2000]), 12):
            return (chinese if is_chinese(line) else english) + line
    return "Shared code." if (user + assistant).strip() else "Nothing was said."
