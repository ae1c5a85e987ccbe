"""When review runs: every so many turns, when a prompt is crowded, when a session ends, and daily."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from weakref import WeakKeyDictionary

from harness.iri import check_name
from harness.memory import digest, reconciling
from harness.memory.consultant import Consultant
from harness.memory.noting import Edit
from harness.memory.review import review
from harness.records import Turn
from harness.runner import remembering, searching
from harness.runner.workspace import Workspace, moment
from harness.scope import Scope
from harness.store.notebook import Notebook
from harness.store.session import Session

_OPEN = 256  # conversations
_LOOK_AGAIN = 3600  # seconds, at most, between looks at whether the daily review is due
_BREATHER = 20  # times as long as a review took passes before the next, so that an import is not held up


class Reviews:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._settings = workspace.config.memory
        self._touched: dict[Notebook, Session] = {}  # each with the session that last wrote to it
        self._days: defaultdict[str, set[date]] = defaultdict(set)  # by user, whose digests are behind
        self._reconciled = WeakKeyDictionary[Notebook, set[str]]()
        self._last_took = 0.0
        named = workspace.config.models
        self._consultant = Consultant(workspace.models, named.review, named.review_api_key_env)
        self._plan_daily()

    def heard(self, session: Session, turns: Sequence[Turn], *, crowded: bool) -> None:
        self._touched.pop(session.notebook, None)
        self._touched[session.notebook] = session
        if len(self._touched) > _OPEN:  # a server never ends, so its quietest conversation is taken to
            quiet = next(iter(self._touched))
            self._workspace.worker.queue.chore(
                ("closing", quiet), partial(self._closing, quiet, self._touched.pop(quiet))
            )
        if user := session.notebook.user:
            self._days[user].update(turn.at.astimezone().date() for turn in turns)
        every = self._settings.review.every_turns
        if crowded or any(turn.number % every == 0 and turn.status != "open" for turn in turns):
            task = partial(self._in_background, session.notebook, session)
            self._workspace.worker.queue.chore(session.notebook, task, self._last_took * _BREATHER)

    def finish(self) -> None:
        """What the end of a session calls for. No model is asked, so that nobody waits for one."""
        with self._workspace.lock:
            while self._touched:
                self._closing(*self._touched.popitem())

    def run(self, notebook: Notebook, now: datetime, latest: Session | None = None) -> int:
        with self._workspace.lock:
            started = time.monotonic()
            value = remembering.valuer(self._workspace, notebook, now, latest)
            moved = review(self._workspace.pinning(notebook), value, self._settings)
            self._last_took = time.monotonic() - started
            return moved

    def write_digests(self, user: str, days: Iterable[date] | None = None) -> None:
        check_name(user, "user")
        kept = digest.kept_days(self._settings, date.today())
        with self._workspace.lock:
            digest.prune(self._settings, user, kept)
            for day, text in self.digests(
                user, set(kept).intersection(kept if days is None else days)
            ).items():
                digest.write(self._settings, user, day, text)

    def digests(self, user: str, days: Iterable[date]) -> dict[date, str]:
        texts, notebook = {}, self._workspace.graph.notebook(user)
        with notebook.tenant:
            any_session, catalogue = self._workspace.graph.sharing(notebook)[:1], notebook.catalogue
            for day in days:
                start, end = digest.bounds(day)
                summaries = searching.episodes(self._workspace, any_session, start, end)
                notes = {note for turn in summaries for note in catalogue.derived_from(turn.iri)}
                notes |= {
                    note for note in catalogue.notes.values() if note.given and start <= note.stated_at < end
                }
                texts[day] = digest.render(day, summaries, sorted(notes, key=lambda n: (n.stated_at, n.iri)))
        return texts

    def _closing(self, notebook: Notebook, session: Session) -> None:
        with self._workspace.lock:
            self._by_the_conversations_clock(notebook, session)
            if notebook.user and (days := self._days.pop(notebook.user, None)):
                self.write_digests(notebook.user, days)

    def _by_the_conversations_clock(self, notebook: Notebook, session: Session) -> None:
        """Notes do not age while an old transcript is read in."""
        if not session.gone and (last_at := session.last_at):
            self.run(notebook, min(last_at, moment(None)), session)

    def _in_background(self, notebook: Notebook, session: Session) -> None:
        if self._consultant.model and self._settings.batch.use_model:
            self._reconcile(notebook, session)
        with self._workspace.lock:
            self._by_the_conversations_clock(notebook, session)

    def _reconcile(self, notebook: Notebook, session: Session) -> None:
        workspace = self._workspace
        with workspace.lock:
            notes = [n for n in notebook.catalogue.notes.values() if n.tier in ("blackboard", "long-term")]
        names = {note.iri for note in notes}
        if len(notes) < 2 or names <= self._reconciled.get(notebook, set()):
            return
        self._reconciled[notebook] = names
        limit = workspace.config.context.budget.reserve_output_tokens
        pairs, call = reconciling.replaced(self._consultant, workspace.wording.reviewer, notes, limit)
        with workspace.lock:
            edit = Edit(notebook, self._settings)
            for old, by in pairs:
                if (note := edit.current(old.iri)) and edit.current(by.iri):
                    edit.supersede(note, by.iri)
            session.write(notes=edit.notes, batches=[call])

    def _plan_daily(self) -> None:
        """The run at the last set hour is made up for if it was missed."""
        self._look_again()
        now, graph = moment(None), self._workspace.graph
        hour = now.replace(hour=self._settings.review.daily_hour, minute=0, second=0, microsecond=0)
        previous = hour if hour <= now else hour - timedelta(1)
        missed = datetime.fromisoformat(graph.setting("reviewedAt") or now.isoformat()) < previous
        wait = 0 if missed else (previous + timedelta(1) - now).total_seconds()
        self._workspace.worker.queue.chore("daily", self._daily if missed else self._plan_daily, wait)

    def _look_again(self) -> None:
        """Whatever comes next: the store may fail, and a sleeping machine's timers stand still."""
        self._workspace.worker.queue.chore("daily", self._plan_daily, _LOOK_AGAIN)

    def _daily(self) -> None:
        self._look_again()
        workspace, graph = self._workspace, self._workspace.graph
        since = datetime.fromisoformat(graph.setting("reviewedAt") or moment(None).isoformat()).astimezone()
        days = [day for day in digest.kept_days(self._settings, date.today()) if day >= since.date()]
        for notebook in graph.notebooks(Scope.reader(None)):
            workspace.pace.give_way()
            if workspace.closed:
                return
            with workspace.reporting(), workspace.lock:  # one user's unreadable file does not stop the others
                self.run(notebook, moment(None))
                if notebook.user:
                    self.write_digests(notebook.user, days)
        graph.configure(reviewedAt=moment(None).isoformat())
        self._plan_daily()
