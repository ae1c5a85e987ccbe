"""Making the search index anew from the graph, or only the files of it that are unsound."""

from dataclasses import dataclass

from harness.errors import EmbedderError
from harness.runner.workspace import Progress, Workspace
from harness.scope import Scope
from harness.store.index import upkeep


@dataclass(frozen=True)
class Reindexed:
    notebooks: int
    turns: int
    removed: int  # files that belonged to no notebook


def reindex(workspace: Workspace, progress: Progress | None) -> Reindexed:
    """`progress` hears of turns, and then of the passages that get vectors."""
    graph, index, done = workspace.graph, workspace.index, 0
    total = sum(session.last for session in graph.sessions(Scope.reader(None)))

    def advance(turns: int) -> None:
        nonlocal done
        done += turns
        if progress:
            progress(done, max(done, total))

    for notebook in (notebooks := graph.notebooks(Scope.reader(None))):
        with workspace.erasures.postponed():
            upkeep.rebuild(index, graph, notebook, advance)
    with workspace.erasures.postponed():
        upkeep.remove_earlier(index.folder)
        removed = upkeep.remove_others(index, graph)
    if embedding := workspace.embedding:
        with workspace.pace.hurrying():
            embedding.flush(progress)
        if embedding.trouble:
            raise EmbedderError(f"The index was rebuilt, but not its vectors. {embedding.trouble}")
    return Reindexed(len(notebooks), done, removed)


def repair(workspace: Workspace) -> int:
    """How many files had to be rebuilt. Their vectors are left to the next process that has an embedder."""
    graph, index, repaired = workspace.graph, workspace.index, 0
    for notebook in graph.notebooks(Scope.reader(None)):
        with workspace.erasures.postponed():
            if not upkeep.is_sound(index, graph, notebook):
                upkeep.rebuild(index, graph, notebook, lambda turns: None)
                repaired += 1
    return repaired
