"""A turn in one line: choose the clauses that carry most, fit them in, and report them as past."""

import re
from typing import NamedTuple

from .decisions import hinted, is_decision
from .length import is_chinese, shorten, size
from .sentences import is_question, prose, split, trim
from .topics import terms

WORDS = 25
CLAUSE = r", (?:and |but |so )?(?=(?:can|could|do|would|should) (?:you|I)\b|how |what |I(?:'m|'ve| ) ?\w|here's )|; |；| [-–—] "
SPECIFIC = r"(?a)\d[\w.,:%-]*|(?<=[^.:])\b[A-Z][\w.]+|^[A-Z][a-z]*[A-Z]\w*|[a-z][_./][a-z]\w+|[二两三四五六七八九十百千][十百千万年月号点位岁元周]"
PLEASANTRY = (
    r"(?i)(?:(?:that|this|it)(?:'s| is| sounds)|sounds|what an?|(?:i'm |i am |i'd be |so )?(?:glad|happy)|you're \w+ ?(?:right|[.!])"
    r"|congrat|good luck|i hope|let me|let's break|feel free|if you (?:have|need)|as an ai|i (?:can|apologi)|here(?:'s| are| is))"
    r"|听起来|很高兴|祝|希望|随时|恭喜|这.{0,8}[太很真]|我(?:完全|很)?理解"
)
PADDING = (
    r"(?i)\b(?:really|actually|basically|definitely|just|very|kinda|please|also|i think|i guess|a bit) "
    r"|其实|真的|非常|特别(?!是)|一下|[呢吧啊呀啦](?=，|$)"
)
VERBS = (
    "add|build|change|check|compare|continue|create|delete|describe|draft|explain|find|fix|generate|give|help"
    "|implement|list|look|make|move|open|read|remove|rename|review|rewrite|run|show|suggest|summari[sz]e|tell"
    "|translate|update|write"
)
# How a request or a decision opens, and how its report does.
ASKED = {
    r"how (?:do|can|should|could) (?:i|we) |how to ": "asked how to ",
    r"(?:(?:can|could) you (?:give me|suggest|recommend|provide)|do you have) (?:some |any )?": "asked for ",
    rf"(?:can|could|would|will) you |i (?:want|need|'d like) you to |(?=(?:{VERBS}) )": "asked to ",
    r"请问|我想(?:问|知道)问?，?": "问",
    r"你?(?:能不能|能否|能|可以)?(?:请|麻烦)?你?帮我|请你?|麻烦你?": "要求",
}
DECIDED = {
    r"(?:(?:we|i)(?:'ve|'ll|'re|'m| have| will| are)? |let's )?(?:settled? on|go(?:ing)? with|went with|decided on|agreed on)"
    r" ": "settled on ",
    r"(?:we|i)(?:'ve| have)? (?:decided|agreed) to |let's |we(?:'ll| will) ": "decided to ",
    r"(?:we|i)(?:'ve| have)? decided(?: that|:)? |(?:final )?(?:decision|decided): ": "decided: ",
    r"(?:我们?|咱们?)?(?:已经?|最终|最后)?决定了?[，：]?": "决定",
}
LABELS = {"decided": "决定：", "asked": "问：", "said": "说：", "answered": "答："}


class Clause(NamedTuple):
    score: float
    place: int
    act: str  # a key of LABELS
    text: str


def summarise(user: str, assistant: str) -> str:
    """One line of at most 25 words or 40 Chinese characters that reports what happened in a turn."""
    said = _clauses(prose(user), None)
    topic = {term for clause in said[:6] for term in terms(clause.text)}
    ranked = sorted(said + _clauses(prose(assistant), topic), key=lambda clause: -clause.score)
    lead = next((clause for clause in ranked if clause.act in ("asked", "said")), None)
    queue = [clause for clause in ranked if clause.act == "decided"][:2] + ([lead] if lead else []) + ranked
    queue = list(dict.fromkeys(queue))[:5]
    room, seen, parts = WORDS - 0.01, set[str](), dict[Clause, str]()
    for clause in queue:
        words = set(terms(clause.text))
        if parts and (room < 4 or len(words - seen) <= len(words) / 3):
            continue
        report = _report(clause)
        share = room - 7 if clause.act == "decided" and not parts and len(queue) > 1 else room
        if size(report) > share - 0.7:
            if parts and share < 8:
                continue
            report = _condense(report, int(share - 0.7))
        parts[clause], seen, room = report, seen | words, room - size(report + "；" * is_chinese(report)) - 0.1
    return shorten(_join(parts) if parts else _fallback(user, assistant), WORDS)


def _clauses(text: str, topic: set[str] | None) -> list[Clause]:
    """Score a message's likely clauses. A reply is judged by how it bears on the user's `topic`."""
    is_reply = topic is not None
    sentences = split(text[:8000]) + split(text[8000:][-1000:])[1:]
    hints = hinted(text)
    first, last = (3, 0) if is_reply else (8, 4)
    figures = [sentence for sentence in sentences[first:] if re.search(r"\d(?![.)] |\.$)", sentence)]
    likely = sentences[:first] + figures[: 3 if is_reply else 10] + hints + sentences[len(sentences) - last :]
    found: list[Clause] = []
    for sentence in dict.fromkeys(likely):
        place = text.find(sentence, 0, 20_000) % 20_001
        whole = trim(sentence)
        settles = sentence in hints and is_decision(whole)
        for clause in [whole] if is_reply or settles else map(trim, re.split(CLAUSE, whole)[:6]):
            words, specifics = terms(clause), len(re.findall(SPECIFIC, clause))
            asks = is_question(clause) or bool(re.match(f"(?i){'|'.join(ASKED)}", clause))
            if not words or (is_reply and asks and not settles and clause[-1] in "?？"):
                continue
            score = min(len(words), 6) / 2 + min(specifics, 3) + (not found) + (sentence in hints and specifics > 0)
            if re.match(PLEASANTRY, clause) and not settles:
                score -= 4
            if topic is not None:
                score += min(len(topic.intersection(words)), 2) / 2 - 3 - clause.endswith((":", "："))
            act = "decided" if settles else "answered" if is_reply else "asked" if asks else "said"
            if (score := score + 4 * settles + 1.5 * (act == "asked")) > 0:
                found.append(Clause(score, is_reply * 30_000 + place, act, clause))
                place += 1
    return found


def _report(clause: Clause) -> str:
    text = re.sub(PADDING, "", clause.text).rstrip(".!?:,。！？：， ")
    for opening, report in {"asked": ASKED, "decided": DECIDED}.get(clause.act, {}).items():
        if found := re.match(f"(?i){opening}", text):
            rest = text[found.end() :]
            return report + (rest if found[0] else rest[0].lower() + rest[1:])
    return LABELS[clause.act] + text if is_chinese(text) else f"{clause.act}: {text}"


def _condense(report: str, words: int) -> str:
    """Fit a report into `words`: give up its emptiest phrases, then the words before a late name or number."""
    label, body = re.split(r"(?<=[ ：问求定])(?!：)", report, maxsplit=1)
    phrases = re.split(r"(?<=，)|(?<=, )(?!\d)", body)[:12]
    while len(phrases) > 1 and size(label + "".join(phrases)) > words:
        emptiest = min(reversed(phrases), key=_worth)
        if size(label + "".join(phrases)) - size(emptiest) < 0.6 * words and _worth(emptiest) >= 2:
            break
        phrases.remove(emptiest)
    report = label + "".join(phrases).rstrip(",， ")
    cut = shorten(report, words)
    lost = re.compile(SPECIFIC).search(report, len(cut) - 1) if cut != report and words >= 10 else None
    if not lost:
        return cut
    tail = shorten(report[lost.start() :], words // 2)
    return shorten(report[: lost.start()], int(words - size(tail) - 0.2)).rstrip("… ") + "… " + tail


def _worth(phrase: str) -> float:
    cued = 6 * is_decision(phrase) + 2 * bool(re.search("怎么|如何|什么|哪|吗|多少", phrase))
    return cued + 2 * len(re.findall(SPECIFIC, " " + phrase)) + min(len(terms(phrase)), 5) / 3


def _join(parts: dict[Clause, str]) -> str:
    line = previous = ""
    for clause in sorted(parts, key=lambda clause: clause.place):
        part = parts[clause].removeprefix("said: ").removeprefix("说：") if previous == "said" else parts[clause]
        line, previous = line + part + ("；" if is_chinese(part) else "; "), clause.act
    line = line[0].upper() + line[1:].rstrip("；; ")
    return line if line.endswith("…") else line + ("。" if is_chinese(line) else ".")


def _fallback(user: str, assistant: str) -> str:
    """Report a turn that has no prose worth choosing from: a greeting, bare code, or nothing."""
    for text, english, chinese in (user, "Said: ", "说："), (assistant, "Answered: ", "答："):
        if line := shorten(prose(text[:2000]), 12):
            return (chinese if is_chinese(line) else english) + line
    return "Shared code." if (user + assistant).strip() else "Nothing was said."
