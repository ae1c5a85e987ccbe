"""Taking a turn whose reply is already known, to measure what a conversation would send and cost."""

from collections.abc import Sequence

from harness.context.prompt import Prompt
from harness.errors import InputError
from harness.messages import render
from harness.runner import prompting, recording
from harness.runner.receipts import for_prompt
from harness.runner.workspace import Workspace, moment
from harness.transcripts.messages import Entry


def rehearse(workspace: Workspace, name: str, entries: Sequence[Entry], user: str | None) -> Prompt:
    asked = next((entry for entry in entries if entry.role == "user"), None)
    if asked is None:
        raise InputError("A turn to rehearse needs a message from the user.")
    prompt = prompting.preview(workspace, name, render(asked.blocks), user, moment(asked.at))
    with workspace.lock:
        session = workspace.graph.enter(name, user, create=True)
        number = session.last + 1
        recording.record(workspace, name, entries, user, whole=False, use_model=False)
        new = number <= session.last
        sizes, states = for_prompt(workspace, session, number, prompt, "rehearsal") if new else ({}, {})
        session.write(frame=prompt.frame, figures=sizes, states=states)
    return prompt
