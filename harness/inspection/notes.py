"""Notes by tier, and what the owner may do to one."""

from dataclasses import asdict
from typing import get_args

from harness.errors import NotFoundError
from harness.inspection.sessions import OWNER
from harness.messages import Json
from harness.records import Tier
from harness.runner import forgetting, remembering
from harness.runner.workspace import Workspace, moment
from harness.store.notebook import Notebook


def notebooks(workspace: Workspace) -> list[Json]:
    """Users' first."""
    found = sorted(workspace.graph.notebooks(OWNER), key=lambda notebook: notebook.user is None)
    return [{"name": notebook.name, "user": notebook.user} for notebook in found]


def find(workspace: Workspace, name: str) -> Notebook:
    if (notebook := workspace.graph.find_notebook(name, OWNER)) is None:
        raise NotFoundError(f"There are no notes under the name {name!r}.")
    return notebook


def tiers(workspace: Workspace, name: str, words: str = "", limit: int = 30) -> list[Json]:
    """Each tier's most valuable notes among those that have all the `words`."""
    now, wanted = moment(None), words.casefold().split()
    notes = remembering.notes(workspace, find(workspace, name), now, None, None)
    notes = [n for n in notes if all(word in f"{n.kind} {n.text} {n.tags}".casefold() for word in wanted)]
    grouped = {tier: [note for note in notes if note.tier == tier] for tier in get_args(Tier)}
    return [
        {"tier": tier, "count": len(found), "notes": [asdict(note) for note in found[:limit]]}
        for tier, found in grouped.items()
    ]


def amend(workspace: Workspace, target: str, text: str | None = None, pin: bool | None = None) -> Json:
    wishes = remembering.Wishes(None, None, pin)
    return {"iri": remembering.amend(workspace, target, OWNER, text, wishes, moment(None)).iri}


def erase(workspace: Workspace, target: str, dry_run: bool = True) -> Json:
    """What goes, or would."""
    erasure = forgetting.forget(workspace, target, OWNER, dry_run=dry_run)
    return {"turns": len(erasure.turns), "notes": [note.text for note in erasure.notes]}
