"""From a message to its sentences: without code, Markdown, filler or, on request, other people's words."""

import re

FENCED = r"(?s)(```|~~~).*?(?:\1|\Z)"
LINK = r"\[([^\[\]\n]{0,200})\]\([^()\s]{0,500}\)"
BREAK = (
    r"([\n。！？.!?](?:(?<=\n)|(?<=[。！？])[”’]?"
    r"|(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!Mrs\.|e\.g\.|i\.e\.)[\"”)]?(?= )))"
)
BULLET = r"(?:(?:[-*+•>#]+|\d{1,2}[.)]) +|\d{1,2}、)?"
CODE = r"[{}<|$➜]|(?:def|import|const|return) |[\w. ]{1,40} = |\S{120}"
FILLER = (
    rf"(?i){BULLET}(?:"
    # Filler wherever it opens a sentence, with the name of whoever is greeted
    r"(?:oh|ok|okay|alright|hey|hi|hello|wow|hmm+|aw+|ugh|plus|yeah|yep|also|and|but|so|btw|actually|anyway"
    r"|by the way|please(?! remember))\b(?!-)(?:,? (?-i:[A-Z][a-z]+)!| (?-i:[A-Z][a-z]+),)?[ ,.!:]*"
    r"|那(?=我|就|你)|(?:不过|但是?|所以)，?"
    # Filler only before punctuation
    r"|(?:well|yes|no|sure|great|good|cool|nice|perfect|awesome|right|now|then|there|again|sorry|certainly"
    r"|absolutely|of course|got it|sounds good|good morning|wait|one more thing|note|rule|p\.?s"
    r"|(?:thanks|thank you)(?! to )[^,.!\d]{0,40}(?:, \w+(?=[.!]))?|(?:谢谢|感谢)[^，。！]{0,10}|好的?|嗯+"
    r"|[哦啊嘿嗨哇行]|哈+|对了?|是[的啊]|没错|[你您]好|当然|可以|明白了?|收到|不客气|没问题|另外|还有"
    r"|太?[好棒]了|你说得对)(?:[,.!:，。！～]+| -|$) *)*+"
)
QUESTION = (
    r"(?i)(?:can|could|would|should|do|did|are) (?:you|i|we)\b|how (?:do|can|to) |what(?:'s| is| are) |请问"
)

QUOTED = (
    r"\"[^\"]{0,2000}\"|“[^“”]{0,2000}”|‘[^‘’]{0,500}’|「[^「」]{0,2000}」|`[^`\n]{1,300}`"
    r"|(?<!\w)'[^'\n]{8,300}'(?!\w)"
)
SENTENCES = r"[.!?] .|[。！？]..|\n"  # more than one
# Where pasted material starts: a tag, a ruler, a mail header, a heading, or the words that introduce it.
PASTE = (
    r"(?im)^(?:<\w[^<>\n]{0,80}>|-{3}|={3}|\"{3}|(?:from|subject): |dear \w"
    r"|#+ (?!.{0,30}(?:rule|prefer|规则)))"
    r"|\b(?:summari[sz]e|translate|proofread|rewrite|(?:says?|said|wrote|reads|sent me)(?=:| this)"
    r"|(?:this|the|following|my|an?) (?:\w+ )?(?:e-?mail|article|text|doc|document|page|post|letter|log|file"
    r"|transcript|essay|story|passage|message|readme|draft|output|prompt|review|content|script|notes))\b"
    r"(?:[^\n:.]{0,60}:\s|[^\n]{0,60}\n\n(?=[^\n]{200}))"
    r"|(?:翻译|总结|润色|文章|邮件|文档|网页|原文|内容|日志|这段|写道|[他她]说)[^\n：:。]{0,20}[：:]"
)


def prose(text: str) -> str:
    """The text without code blocks, link targets and bold marks."""
    text = re.sub(FENCED, "\n", text) if "```" in text or "~~~" in text else text
    text = re.sub(LINK, r"\1", text) if "](" in text else text
    text = re.sub(r"’(?<=[A-Za-z]’)(?=[a-z])", "'", text)
    return text.replace("**", "")


def split(text: str) -> list[str]:
    parts = [*re.split(BREAK, text), ""]
    found = ((body + end).strip() for body, end in zip(parts[::2], parts[1::2], strict=True))
    return [sentence[:1000] for sentence in found if len(sentence) > 3 or not sentence.isascii()]


def trim(sentence: str) -> str:
    """The sentence without its bullet and opening filler; nothing if it is a line of code."""
    sentence = re.sub(FILLER, "", " ".join(sentence.split()), count=1)
    return "" if sentence.endswith(("{", "}", ");")) or re.match(CODE, sentence) else sentence


def is_question(sentence: str) -> bool:
    return sentence.rstrip('"”)!。！').endswith(("?", "？", "吗")) or bool(re.match(QUESTION, sentence))


def unquoted(sentence: str) -> str:
    return re.sub(QUOTED, "…", sentence)


def own_words(text: str) -> str:
    """The prose that the writer says, rather than quotes or pastes. A short quotation keeps its place."""
    text = re.sub(r"(?m)^(?: {0,3}>| {4}(?! *[-*\d])|\t).*", "", prose(text))
    if paste := re.search(PASTE, text):
        text = text[: paste.end()]
    return re.sub(QUOTED, lambda quote: "…" if re.search(SENTENCES, quote[0]) else quote[0], text)
