"""Making an export's records the importer's own: their owner and names, and their text masked."""

from collections.abc import Iterable
from dataclasses import replace

from harness import iri
from harness.context.quoting import one_line
from harness.errors import InputError
from harness.messages import mend
from harness.records import Batch, Claim, Frame, Note
from harness.runner.recording import masked
from harness.runner.workspace import Workspace
from harness.scope import Login
from harness.transcripts.archive import Head, Page, PinnedText, Record
from harness.transfer.imported import Options


class Adoption:
    def __init__(
        self, workspace: Workspace, records: Iterable[Record], options: Options, *, in_folder: bool
    ) -> None:
        self._workspace, self._options = workspace, options
        heads, owners = list[Head](), set[str]()
        for record in records:
            if isinstance(record, Head):
                heads.append(record)
            if isinstance(record, Head | PinnedText) and record.owner is not None:
                owners.add(record.owner)
            elif isinstance(record, Note) and (name := iri.parse(record.iri).session)[0] == iri.NOTEBOOK:
                owners.add(name[1:])
        self.users = self._users(owners)  # whose each owner's memory becomes; None is nobody's
        self.heads = {head.name: head for head in heads if head.owner is None or head.owner in self.users}
        self.names = {
            name: options.name(name, alone=len(heads) == 1 and not in_folder) for name in self.heads
        }
        self.sessions = [self.names[head.name] for head in heads if head.name in self.names]
        self.names |= {iri.NOTEBOOK + old: iri.NOTEBOOK + new for old, new in self.users.items() if new}

    def owner(self, head: Head) -> tuple[str | None, bool]:
        """Who enters the session, and whether as a group. What had no personal memory gets none."""
        if head.owner is not None:
            return self.users[head.owner], head.group
        user = None if isinstance(self._options.user, Login) else self._options.user
        return user, user is not None

    def text(self, text: str) -> str:
        return self._workspace.masker.text(mend(text))

    def page(self, page: Page) -> Page:
        turn = page.turn
        turn = replace(
            masked(self._workspace, turn),
            session=self.names[turn.session],
            summary=self._line(turn.summary),
            summarised_by=self._line(turn.summarised_by),
            pending=turn.pending if self._options.use_model else turn.pending and "extractive",
            model=turn.model and self._line(turn.model),
            stop_reason=turn.stop_reason and self._line(turn.stop_reason),
            looked_up=tuple(map(self._renamed, turn.looked_up)),
            digests=tuple(map(self._line, turn.digests)),
        )
        return Page(turn, tuple(map(self._line, page.entities)) if turn.messages else ())

    def batch(self, batch: Batch) -> Batch:
        return replace(batch, model=self._line(batch.model), error=batch.error and self.text(batch.error))

    def frame(self, head: Head) -> Frame | None:
        """It spells out IRIs, so after a change of names it is left to be made anew."""
        if head.frame is None or any(old != new for old, new in self.names.items()):
            return None
        folds = (
            tuple(replace(line, text=self._line(line.text)) for line in fold) for fold in head.frame.folds
        )
        notes = ((mend(note), self._line(line)) for note, line in head.frame.notes)
        return Frame(head.frame.start, tuple(folds), tuple(notes))

    def note(self, note: Note) -> Note | None:
        """None if its notebook was not taken, or none of its sources was."""
        sources = tuple(self._renamed(source) for source in note.sources if self._holds(iri.parse(source)))
        if iri.parse(note.iri).session not in self.names or (note.sources and not sources):
            return None
        if claim := note.claim:
            subject, relation, value = map(self.text, (claim.subject, claim.relation, claim.object))
            claim = Claim(subject, relation, value, claim.sole, claim.denied)
        return replace(
            note,
            iri=self._renamed(note.iri),
            text=self._line(note.text),
            sources=sources,
            why=self._line(note.why),
            claim=claim,
            tags=tuple(map(self._line, note.tags)),
            superseded_by=note.superseded_by and self._renamed(note.superseded_by),
        )

    def _users(self, owners: set[str]) -> dict[str, str | None]:
        """One user's memory may change hands. Several users' memories are never merged."""
        for owner in owners:
            iri.check_name(owner, "user")
        user = self._options.user
        if self._options.everyone:
            return {owner: owner for owner in owners}
        if len(owners) < 2:
            return dict.fromkeys(owners, user)
        if user is None or user not in owners:
            raise InputError("The export has several users. Import it as one of them, or for everyone.")
        return {user: user}

    def _holds(self, source: iri.Address) -> bool:
        return source.session in self.heads and 0 < (source.turn or 0) <= self.heads[source.session].turns

    def _renamed(self, target: str) -> str:
        address = iri.parse(mend(target))
        return replace(address, session=self.names.get(address.session, address.session)).iri

    def _line(self, text: str) -> str:
        text = self.text(text)
        return one_line(text) if len(text.splitlines()) > 1 else text
