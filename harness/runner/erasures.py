"""Seeing each erasure through, whichever process began it, and whatever became of that process.

It is noted in the store's settings first, and each step can be repeated:

1. The graph loses it, under its tenant's lease. Whoever takes that lease next makes sure of that.
2. Each folder sweeps it from its index and its users' files. Replicas do so when they notice.
3. The embedded store's files are rewritten.
"""

from __future__ import annotations

import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from harness import iri
from harness.errors import ClosedError
from harness.files import replace_file
from harness.store.change import Change
from harness.store.rdf import STORE
from harness.store.tenant import Tenant

if TYPE_CHECKING:
    from harness.runner.workspace import Workspace

PATIENCE = 3600  # seconds to wait for another erasure

_SCRUB = "scrub"  # the graph has lost it, and only files are left
_LISTED = 100  # erasures; a folder that has missed more sweeps all of its files
_AT_START = 1  # seconds that opening waits for an erasure that was left unfinished


class Erasures:
    """The setting `erasing` has the IRIs of a target and its tenant.

    `erasures` has their count, and then for each of the latest the keys of its notebooks.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._graph = workspace, workspace.graph
        self._graph.on_reset = self._remove
        self._thread = threading.Thread(target=self._resume, name="harness-erasure", daemon=True)

    def resume(self) -> None:
        if self._graph.setting("erasing") or self._swept() != self._history()[0]:
            self._thread.start()
            self.wait(_AT_START)

    def wait(self, seconds: float) -> None:
        if self._thread.is_alive():
            self._thread.join(seconds)

    @contextmanager
    def postponed(self) -> Iterator[None]:
        """Hold the lease "erasure": what was left half done is finished, and nobody else begins one."""
        with self._graph.lease("erasure").require(PATIENCE):
            self.finish()
            yield

    def begin(self, target: str, tenant: Tenant, notebooks: list[str]) -> None:
        """Call it with the lease "erasure", when none is unfinished, and then `finish`."""
        count, keys = self._history()
        keys = [*keys, ",".join(map(iri.key, notebooks))][-_LISTED:]
        change = Change(news=None)
        change.set(STORE, {"erasing": f"{target} {iri.mint(tenant.name)}"})
        change.set(STORE, {"erasures": " ".join([str(count + 1), *keys])})
        with tenant:
            tenant.commit(change)
            self._remove(tenant)

    def finish(self) -> None:
        """Call it with the lease "erasure"."""
        if (erasing := self._graph.setting("erasing")) and erasing != _SCRUB:
            with self._graph.tenant(iri.parse(erasing.split()[1]).session) as tenant:
                self._remove(tenant)
        self._sweep()
        if erasing:
            self._graph.db.scrub()
            self._graph.configure(erasing=None)

    def catch_up(self) -> None:
        """With the erasures of other processes, living or dead."""
        if self._graph.setting("erasing"):
            with self._graph.lease("erasure") as lease:
                if lease.attempt():
                    self.finish()
        self._sweep()

    def _resume(self) -> None:
        with self._workspace.reporting(), suppress(ClosedError):
            self.catch_up()

    def _remove(self, tenant: Tenant) -> None:
        target, _, whose = (self._graph.setting("erasing") or "").partition(" ")
        if whose == iri.mint(tenant.name):
            from harness.runner.forgetting import remove

            remove(self._workspace, iri.parse(target), tenant)
            self._graph.configure(erasing=_SCRUB)

    def _history(self) -> tuple[int, list[str]]:
        count, *keys = (self._graph.setting("erasures") or "0").split()
        return int(count), keys

    def _swept(self) -> int:
        """How many erasures this folder has seen to."""
        with suppress(OSError, ValueError):
            return int((self._workspace.index_folder / "swept").read_bytes())
        return 0

    def _sweep(self) -> None:
        if self._swept() == self._history()[0]:
            return
        from harness.runner.forgetting import sweep

        folder = self._workspace.index_folder
        with self._graph.lease("sweep", f"{platform.node()} {folder}").require(PATIENCE):
            count, keys = self._history()
            if behind := count - self._swept():
                sweep(
                    self._workspace, ",".join(keys[-behind:]).split(",") if 0 < behind <= len(keys) else None
                )
                replace_file(folder / "swept", str(count).encode())
