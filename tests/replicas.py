"""Many clients at once through `harness serve`, and what became of their conversations."""

import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count

import httpx

from harness import Harness
from harness.iri import parse
from tests.agents import Agent
from tests.processes import configure, served
from tests.standin import StandIn, request_text
from tests.support import current, prose

BUDGET = 1500  # tokens, which a conversation passes about half-way
TURNS = 8

_MARK = re.compile(r"\bmark(\d+)x")  # of the user who said it


@dataclass
class Outcome:
    """By the clients' numbers."""

    histories: dict = field(default_factory=dict)  # as the client has it
    stored: dict = field(default_factory=dict)  # the branch of the graph that ends in its last turn
    recalled: dict = field(default_factory=dict)  # whether its secret came back with its question
    leaks: int = 0  # upstream requests with the text of more than one user
    requests: int = 0
    retries: int = 0  # of requests that were cut off
    seconds: float = 0


class Client:
    """It tells a secret, talks until that is cut away, and asks for it."""

    def __init__(self, number, user):
        self.number, self._mark = number, f"mark{user}x"
        self.secret = random.Random(number).randbytes(6).hex()
        self.agent = Agent("", headers={"x-harness-user": f"user-{user}", "x-harness-session": f"s{number}"})
        # Questions that had words in common would be recalled for each other, in the order of their arrival.
        self.question = f"What about v{number}v?"
        self.retries = 0

    def converse(self, urls, on_reply):
        pick = random.Random(self.number).choice
        told = f"{prose(self.number, 50)} The code of vault v{self.number}v is {self.secret}. {self._mark}"
        chatter = (f"{prose(f'{self.number}.{n}', 350)} {self._mark}" for n in range(TURNS - 3))
        for text in [f"Hello. {self._mark}", told, *chatter, self.question]:
            self.agent.messages.append({"role": "user", "content": [{"type": "text", "text": text}]})
            assert any(self._send(pick(urls)) for _ in range(50)), "No replica answers."
            on_reply()

    def _send(self, url):
        self.agent.url = f"{url}/v1/messages"
        try:
            return self.agent.send()
        except httpx.ConnectError:
            return None
        except (httpx.NetworkError, httpx.RemoteProtocolError):
            self.retries += 1
            return None

    @property
    def history(self):
        return [message["content"][0]["text"] for message in self.agent.messages]


def converse(memory, roots, sessions, users):
    """With a `serve` for each root, in the current folder. The first of several is killed half-way."""
    clients, replies, outcome = [Client(n, n % users) for n in range(sessions)], count(1), Outcome()
    with StandIn() as provider, ExitStack() as stack:
        replicas = [stack.enter_context(_replica(provider, memory | {"root": root})) for root in roots]

        def on_reply():
            if next(replies) == sessions * TURNS // 2 and len(roots) > 1:
                replicas[0][0].kill()

        started, urls = time.monotonic(), [url for _, url in replicas]
        with ThreadPoolExecutor(sessions) as pool:
            list(pool.map(lambda client: client.converse(urls, on_reply), clients))
        outcome.seconds = time.monotonic() - started
    assert not provider.refused
    requests = [request_text(seen.body) for seen in provider.seen]
    outcome.requests, outcome.retries = len(requests), sum(client.retries for client in clients)
    with Harness.open() as harness:
        for client in clients:
            outcome.histories[client.number] = client.history
            outcome.stored[client.number] = _branch(harness, client.agent.response.headers)
            outcome.recalled[client.number] = _recalls([seen.body for seen in provider.seen], client)
    for request in requests:
        owners = {
            *map(int, _MARK.findall(request)),
            *(c.number % users for c in clients if c.secret in request),
        }
        outcome.leaks += len(owners) > 1
    return outcome


def _replica(provider, memory):
    settings = (f'memory.{key} = "{value}"' for key, value in memory.items())
    configure(provider, f"proxy.max_message_tokens = {BUDGET}", "context.budget.token_ratio = 1.0", *settings)
    return served()


def _recalls(requests, client):
    """Whether its question went upstream with the secret recalled."""
    asked = [text for text in map(current, requests) if text.endswith(client.question)][-1]
    return "<recalled>" in asked and client.secret in asked


def _branch(harness, headers):
    address = parse(headers["x-harness-turn"])
    turns = {turn.number: turn for turn in harness.turns(address.session, user=headers["x-harness-owner"])}
    number, texts = max(turns), []
    while number:
        texts[:0] = (message.text for message in turns[number].messages)
        number = turns[number].parent
    return texts
