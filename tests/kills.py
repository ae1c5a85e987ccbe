"""Killing the processes of one store at random, and checking what is left against what they were promised."""

import json
import multiprocessing
import random
import re
import socket
import struct
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle, islice, product
from statistics import median

from harness import Harness
from tests import writer
from tests.processes import PATIENCE
from tests.standin import Reply, StandIn
from tests.support import current, eventually, holders, is_worker, minutes_for

KINDS = ("turn", "batch", "import", "erasure")
WRITERS = 3

_TAG = re.compile(r"\bw\d+x\d+x\b")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.backends"])


@dataclass
class Outcome:
    kills: Counter = field(default_factory=Counter)  # by what the victim was doing, and its role
    stalls: list = field(
        default_factory=list
    )  # from each kill until each survivor had taken a whole new turn
    turns: int = 0  # acknowledged
    erasures: int = 0
    faults: defaultdict = field(default_factory=lambda: defaultdict(list))


class Process:
    """A writer, as its diary shows it."""

    def __init__(self, settings, diary, seed, unfinished):
        diary.touch()
        self._diary, self._read = diary, 0
        self.events, self.doing = [], Counter()
        orders, self._orders = _FORKS.Pipe(duplex=False)
        self.process = _FORKS.Process(target=writer.write, args=(settings, diary, seed, orders, unfinished))
        self.process.start()

    def order(self, kind):
        self._orders.send(kind)

    def news(self):
        with self._diary.open("rb") as file:
            file.seek(self._read)
            lines = [line for line in file if line.endswith(b"\n")]
        self._read += sum(map(len, lines))
        self.events += (events := list(map(json.loads, lines)))
        for event in events:
            self.doing[event.get("kind")] += {"began": 1, "done": -1}.get(event["event"], 0)
        return events

    def those(self, event, kind):
        return [each for each in self.events if (each["event"], each.get("kind")) == (event, kind)]

    def turn_after(self, moment):
        return next((each["at"] for each in self.those("done", "turn") if each["began"] > moment), None)

    def kill(self):
        self.process.kill()
        self.process.join()


class Trial:
    def __init__(self, folder, memory, url, seed):
        self._folder, self._root, self._random = folder, memory["root"], random.Random(seed)
        self._settings = {
            "provider": {"base_url": url, "max_retries": 0},
            "models": {"embedding": "none"},
            "context": {"budget": {"token_ratio": 1.0}},
            "memory": memory | {"batch": {"window_size": 3, "flush_interval_seconds": 1}},
        }
        self._living, self._dead = [], []
        self.outcome = Outcome()

    def run(self, kills):
        try:
            for _ in range(WRITERS):
                self._start(None)
            for kind, role in islice(cycle(product(KINDS, ["owner", "guest"])), kills):
                self._await_turns(self._living, 0)
                self._kill(kind, role)
        except KeyboardInterrupt:  # what has been done so far is still checked
            pass
        finally:
            for process in self._living:
                process.kill()
        self._listen()
        with Harness.open(**self._settings) as harness:
            harness.flush()
            self._check_turns(harness)
            self._check_order(harness)
        self._check_erasures()

    def _start(self, unfinished):
        diary = self._folder / f"{len(self._living + self._dead)}.diary"
        self._living.append(Process(self._settings, diary, self._random.random(), unfinished))

    def _kill(self, kind, role):
        """It aims for that kind and role, and counts what it hit. A bystander may be busy too."""
        victim = self._random.choice([p for p in self._living if self._role(p) == role] or self._living)
        survivors = [each for each in self._living if each is not victim]
        if self._random.random() < 0.5:
            self._random.choice(survivors).order(self._random.choice(["import", "erasure"]))
        if kind in ("import", "erasure"):
            victim.order(kind)
        eventually(lambda: self._listen() or victim.doing[kind], 5)
        time.sleep(self._random.uniform(0, self._usual_length(kind)))
        role, moment = self._role(victim), time.time()
        victim.kill()
        self._listen()
        self._living, self._dead = [*survivors], [*self._dead, victim]
        self.outcome.kills[next((k for k in (kind, *KINDS[::-1]) if victim.doing[k]), "idle"), role] += 1
        self._start(victim.those("began", "import")[-1] if victim.doing["import"] else None)
        self.outcome.stalls += [at - moment for at in self._await_turns(survivors, moment)]

    def _usual_length(self, kind):
        return median([event["at"] - event["began"] for event in self._events("done", kind)[-20:]] or [0.05])

    def _role(self, process):
        if "l0_graph_endpoint" in self._settings["memory"]:
            return "client"
        return "owner" if process.process.pid == owner_of(self._root) else "guest"

    def _await_turns(self, processes, moment):
        def taken():
            self._listen()
            return all(each.turn_after(moment) for each in processes)

        assert eventually(taken, PATIENCE), f"A writer is stuck. {dict(self.outcome.faults)}"
        return [each.turn_after(moment) for each in processes]

    def _listen(self):
        """The files are searched as soon as an erasure is done, or the next would make up for it."""
        for event in (event for each in self._living for event in each.news()):
            if event["event"] == "error":
                self.outcome.faults["errors"].append(event["text"])
            elif (event["event"], event["kind"]) == ("done", "erasure"):
                self.outcome.erasures += 1
                self._fault("erased text in files", holders(self._root, event["secret"]))

    def _events(self, event, *kinds):
        return [e for each in self._dead + self._living for kind in kinds for e in each.those(event, kind)]

    def _fault(self, name, found):
        if found := list(found):
            self.outcome.faults[name] += found

    def _check_turns(self, harness):
        turns = [turn for name, user in writer.OWNERS.items() for turn in harness.turns(name, user=user)]
        said = [(tag, turn) for turn in turns for tag in _TAG.findall(turn.said_by("user"))]
        whole = {
            (t.session, tag): t for tag, t in said if t.status == "complete" and f"Re {tag}" in t.content
        }
        promised = {(e["session"], tag) for e in self._events("done", "turn", "import") for tag in e["tags"]}
        self.outcome.turns = len(promised)
        self._fault("lost", promised - whole.keys())
        self._fault(
            "duplicated", (tag for tag, times in Counter(tag for tag, _ in said).items() if times > 1)
        )
        self._fault("left waiting", (turn.iri for turn in turns if turn.pending or turn.status == "open"))
        for session, tag in promised & whole.keys():
            hits = harness.search(tag, session=session, user=writer.OWNERS[session])
            if whole[session, tag].iri not in (hit.iri for hit in hits):
                self._fault("not found by search", [tag])

    def _check_order(self, harness):
        """Erased turns keep their places."""
        chains = defaultdict(list)
        for row in harness.sparql("SELECT * { ?t mem:number ?n OPTIONAL { ?t mem:parent ?p } } ORDER BY ?n"):
            chains[row["t"].partition("/")[0]].append(row)
        for rows in chains.values():
            parents = [None, *(row["t"] for row in rows)]
            self._fault(
                "out of order",
                (r["t"] for n, r in enumerate(rows) if (r["n"], r["p"]) != (n + 1, parents[n])),
            )

    def _check_erasures(self):
        """One that was cut off has either not begun, or is finished by now."""
        with Harness.open(**self._settings) as harness:
            quoted = 'SELECT DISTINCT ?p ?o { ?s ?p ?o FILTER(isLiteral(?o) && CONTAINS(STR(?o), "Zq")) }'
            rows = harness.sparql(quoted)
        anywhere, in_turns = str(rows), str([row for row in rows if row["p"].endswith("#content")])
        done = {event["secret"] for event in self._events("done", "erasure")}
        for secret in (event["secret"] for event in self._events("began", "erasure")):
            if secret in done or secret not in in_turns:
                self._fault("erased text in the graph", [secret] * (secret in anywhere))
                self._fault("erased text in files", holders(self._root, secret))


def owner_of(root):
    """The id of the process that owns the store, if one does."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(root / "run" / "socket"))
        return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def kill_at_random(folder, memory, kills, seed):
    """`folder` is for the diaries, and `memory` has the store's settings."""
    with StandIn(key=None) as provider:
        provider.respond = lambda request: _answer(provider, request)
        trial = Trial(folder, memory, provider.url, seed)
        trial.run(kills)
    return trial.outcome


def _answer(provider, request):
    provider.seen.clear()  # or they would fill the memory
    if is_worker(request):
        return Reply(minutes_for(request), delay=0.002)
    return Reply(f"Re {_TAG.findall(current(request))[-1]}")
