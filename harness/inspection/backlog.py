"""What the worker has yet to do, what it has cost, and where its model failed."""

from harness.inspection.sessions import OWNER
from harness.messages import Json
from harness.records import Usage
from harness.runner.workspace import Workspace
from harness.store import survey
from harness.store.rdf import Node

_LISTED = 50


def report(workspace: Workspace) -> Json:
    waiting: list[Json] = []
    failures: list[Node] = []
    failed, usage = 0, Usage()
    sessions = workspace.graph.sessions(OWNER)
    for session, info in zip(sessions, survey.infos(sessions), strict=True):
        failures += survey.failures(session, _LISTED) if info.worker_failures else []
        failed, usage = failed + info.worker_failures, usage + info.worker_usage
        waiting += [{"iri": session.iri, "turns": info.pending}] if info.pending else []
    failures.sort(key=lambda batch: batch.time("at"), reverse=True)
    return {
        "uses_model": workspace.config.memory.batch.use_model,
        "read": usage.prompt_tokens,
        "written": usage.output_tokens,
        "waiting": waiting,
        "failed": failed,
        "failures": [
            {name: batch[name] for name in ("at", "model", "error")} | {"turns": batch.all("wasDerivedFrom")}
            for batch in failures[:_LISTED]
        ],
    }
