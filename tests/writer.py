"""A process that uses a store in every way until it is killed, and keeps a diary of what it was promised."""

import json
import logging
import os
import random
import signal
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import import_module
from itertools import count
from pathlib import Path
from pkgutil import walk_packages

import harness
from harness import Harness, tokens
from harness.memory import extractive
from harness.memory.worker import Worker
from harness.text.masking import Masker
from tests.support import exchange, prose

OWNERS = {"ana-1": "ana", "ana-2": "ana", "bob-1": "bob", "loose": None}  # every writer uses each session


def _warm_up():
    """Once, before writers are forked, so that the time goes into what is to be killed."""
    for module in walk_packages(harness.__path__, "harness."):
        if module.name.split(".")[1] in ("runner", "memory", "providers", "store", "transcripts"):
            import_module(module.name)
    for module in ("httpcore", "anyio._backends._asyncio", "numpy.ma"):
        import_module(module)
    said = "Remember that my safe word is plum. Crate w1x1x came.", prose(1)
    for text in said:
        tokens.count(Masker(()).text(text))
    extractive.summarise(*said), extractive.key_points(*said)


_warm_up()


class Diary(logging.Handler):
    """A line of JSON for each event, of which a kill tears none. What harness logs counts as an error."""

    def __init__(self, path):
        super().__init__(logging.WARNING)
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND)

    def note(self, event, **details):
        os.write(self._file, json.dumps({"event": event, "at": time.time(), **details}).encode() + b"\n")

    def emit(self, record):
        self.note("error", text=self.format(record))

    @contextmanager
    def doing(self, kind, **details):
        began = time.time()
        self.note("began", kind=kind, **details)
        yield details
        self.note("done", kind=kind, began=began, **details)


class Writer:
    def __init__(self, settings, diary, seed):
        self._path, self._diary, self._random = diary, Diary(diary), random.Random(seed)
        self._tags = (f"w{diary.stem}x{n}x" for n in count())
        self._drawing = threading.Lock()
        logging.getLogger("harness").addHandler(self._diary)
        self._watch_batches()
        self._harness = Harness.open(**settings)

    def run(self, orders, unfinished):
        """It takes turns all the time, and imports and erases when told to.

        `unfinished` is an import that a kill cut off, which its user would run again.
        """
        threading.Thread(target=self._converse, daemon=True).start()
        if unfinished:
            self._import_file(*(unfinished[key] for key in ("session", "tags", "file")))
        while True:
            self._try({"import": self._import, "erasure": self._erase}[orders.recv()])

    def _converse(self):
        while True:
            self._try(self._ask)
            time.sleep(self._random.uniform(0, 0.2))

    def _try(self, deed):
        try:
            deed(self._random.choice(list(OWNERS)))
        except Exception:
            logging.getLogger("harness").exception("A call failed.")

    def _tag(self):
        with self._drawing:
            return next(self._tags)

    def _ask(self, session):
        with self._diary.doing("turn", session=session, tags=[tag := self._tag()]):
            self._harness.ask(session, f"Crate {tag} came. {prose(tag, 7)}", user=OWNERS[session])

    def _import(self, session):
        tags, now = [self._tag() for _ in range(self._random.choice([2, 3, 5, 8, 55]))], datetime.now(UTC)
        messages = [m for tag in tags for m in exchange(f"Crate {tag} came.", f"Re {tag}", now.isoformat())]
        (file := self._path.with_name(f"{tags[0]}.json")).write_text(json.dumps(messages))
        self._import_file(session, tags, str(file))

    def _import_file(self, session, tags, file):
        with self._diary.doing("import", session=session, tags=tags, file=file):
            self._harness.import_file(Path(file), session, user=OWNERS[session])

    def _erase(self, session):
        """A turn among the others', or a whole session."""
        secret, user = f"Zq{self._random.randbytes(8).hex()}", OWNERS[session]
        whole = self._random.random() < 0.3
        session = self._tag() if whole else session
        said = exchange(f"Remember that my safe word is {secret}.", f"Got it: {secret}.")
        (turn,) = self._harness.record(session, said, user=user)
        with self._diary.doing("erasure", secret=secret):
            self._harness.forget(f"memory:{session}" if whole else turn, user=user)

    def _watch_batches(self):
        consult, store, diary = Worker._consult, Worker._store, self._diary

        def consulting(*arguments):
            with diary.doing("batch"):
                yield from consult(*arguments)

        Worker._consult, Worker._store = consulting, diary.doing("batch")(store)


def write(settings, diary, seed, orders, unfinished):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Writer(settings, diary, seed).run(orders, unfinished)
