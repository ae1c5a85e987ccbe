"""A request by section: one that was sent, put together from its receipt, or one that would be."""

from collections.abc import Iterator

from harness import iri
from harness.inspection.sessions import OWNER, find, holding, spoken
from harness.messages import Json
from harness.runner import prompting, receipts
from harness.runner.receipts import Contents, Figures
from harness.runner.workspace import Workspace, moment
from harness.store.session import Session

_SHOWN = 1500  # characters of each verbatim message; its turn is a link away


def sent(workspace: Workspace, name: str, number: int) -> Json | None:
    """None for a turn that was only recorded."""
    with workspace.lock:
        session = holding(workspace, name, number)
        if (stored := session.node(iri.block(number)).get("request")) is None:
            return None
        turn, contents = session.turn(number), receipts.contents(session, number)
        shown = _explained(workspace, session, turn.parent, Figures.read(stored)[0], contents)
        return shown | {"question": turn.messages[0].plain[:_SHOWN], "looked_up": turn.looked_up}


def tried(workspace: Workspace, name: str, text: str) -> Json:
    """What the session's owner would send by asking `text` now."""
    session = find(workspace, name)
    prompt = prompting.preview(workspace, name, text, session.owner, moment(None))
    with workspace.lock:
        shown = _explained(
            workspace, session, session.tip, Figures.of(prompt, "preview"), Contents.of(prompt)
        )
    return shown | {"question": text[:_SHOWN], "looked_up": [], "body": prompt.request}


def _explained(
    workspace: Workspace, session: Session, parent: int | None, figures: Figures, contents: Contents | None
) -> Json:
    kept = contents or Contents()
    verbatim = sorted(_branch(session, parent, range(*figures.verbatim)))
    return {
        "session": session.iri,
        "via": figures.via,
        "budget": figures.budget,
        "sections": figures.sections,
        "kept": contents is not None,
        "texts": kept.texts,
        "folded": list(range(*figures.folded)[:: max(1, len(range(*figures.folded)) - 1)]),  # its two ends
        "verbatim": [spoken(session, number, _SHOWN) for number in verbatim],
        "recalled": [_quoted(workspace, hit) for hit in kept.recalled],
        "left_out": kept.left_out,
    }


def _branch(session: Session, number: int | None, among: range) -> Iterator[int]:
    while number and number >= among.start:
        if number in among:
            yield number
        number = session.turn(number).parent


def _quoted(workspace: Workspace, hit: Json) -> Json:
    address = iri.parse(hit["iri"])
    if "place" not in hit or (session := workspace.graph.find(address.session, OWNER)) is None:
        return hit
    position, offset, length = hit["place"]
    message = session.turn(address.turn or 0).messages[position]
    return hit | {"speaker": message.speaker, "at": message.at, "text": message.plain[offset:][:length]}
