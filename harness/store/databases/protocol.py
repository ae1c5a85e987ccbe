"""A client of the SPARQL 1.1 protocol."""

import os
from base64 import b64encode
from typing import Any

import httpx

from harness.config.schema import Memory
from harness.config.trust import is_loopback
from harness.errors import ClosedError, ConfigError, StoreError
from harness.store.change import Term
from harness.store.patience import Patience
from harness.store.rdf import PREFIXES

PATIENCE = 8  # seconds for a server that is restarting to come back
_TIMEOUT = httpx.Timeout(60, connect=3)
_PROLOGUE = "".join(f"PREFIX {name}: <{namespace}> " for name, namespace in PREFIXES.items())


class Client:
    def __init__(self, settings: Memory) -> None:
        self.query_url, self._update_url = _urls(settings)
        self._variable = settings.graph_credentials_env
        self.headers = _authorisation(self._variable)
        self.direct = is_loopback(self.query_url)
        secure = "https:" in (self.query_url[:6], self._update_url[:6])
        self._http = httpx.Client(
            headers=self.headers,
            timeout=_TIMEOUT,
            trust_env=not self.direct,
            verify=secure or not self.direct,
        )
        self._patience = Patience(PATIENCE)

    def rows(self, query: str, graph: str | None = None) -> list[list[Term]]:
        result = self._read(query, graph)
        names = result["head"]["vars"]
        return [[_term(row[name]) for name in names] for row in result["results"]["bindings"]]

    def holds(self, pattern: str) -> bool:
        return bool(self._read(f"ASK {{ {pattern} }}", None)["boolean"])

    def update(self, update: str) -> None:
        """It may be sent twice."""
        self._post(self._update_url, update, "application/sparql-update", None)

    def close(self) -> None:
        self._http.close()

    def _read(self, query: str, graph: str | None) -> Any:
        dataset = {"default-graph-uri": graph} if graph else None
        response = self._post(self.query_url, _PROLOGUE + query, "application/sparql-query", dataset)
        try:
            return response.json()
        except ValueError:
            raise StoreError(
                f"{self.query_url} does not answer in SPARQL's JSON. Check memory.l0_graph_endpoint."
            ) from None

    def _post(self, url: str, text: str, kind: str, parameters: dict[str, str] | None) -> httpx.Response:
        headers = {"content-type": kind, "accept": "application/sparql-results+json"}
        content = text.encode()
        while True:
            if self._http.is_closed:
                raise ClosedError
            try:
                response = self._http.post(url, content=content, headers=headers, params=parameters)
                if response.status_code not in (502, 503, 504):
                    return self._checked(response)
            except httpx.HTTPError:
                pass
            if not self._patience.wait():
                raise StoreError(
                    f"The graph server at {url} does not answer. Start it, or check memory.l0_graph_endpoint."
                )

    def _checked(self, response: httpx.Response) -> httpx.Response:
        """The body of a refusal is not told, since it may quote what was sent."""
        self._patience.answered()
        if response.is_success:
            return response
        advice = "See its log."
        if response.status_code in (401, 403):
            advice = (
                f"Check {self._variable or 'memory.graph_credentials_env'}, and that it may be written to."
            )
        elif response.status_code in (404, 405) or response.is_redirect:
            advice = "Check memory.l0_graph_endpoint."
        told = f"{response.status_code} {response.reason_phrase}"
        raise StoreError(
            f"The graph server at {response.url.copy_with(query=None)} answered {told}. {advice}"
        )


def _urls(settings: Memory) -> tuple[str, str]:
    """For queries and for updates."""
    url = settings.l0_graph_endpoint.rstrip("/")
    if settings.graph_update_endpoint or url.endswith("/sparql"):
        return url, settings.graph_update_endpoint or url
    base = url.removesuffix("/query")
    return f"{base}/query", f"{base}/update"


def _authorisation(variable: str) -> dict[str, str]:
    if not variable:
        return {}
    secret = os.environ.get(variable, "").strip()
    if ":" in secret:
        return {"authorization": f"Basic {b64encode(secret.encode()).decode()}"}
    if not (secret and secret.isascii() and secret.isprintable()):
        raise ConfigError(f"Set {variable} to the graph server's USER:PASSWORD, or to its token.")
    return {"authorization": f"Bearer {secret}"}


def _term(cell: dict[str, str]) -> Term:
    kind = cell.get("datatype", "string").removeprefix(PREFIXES["xsd"])
    return cell["value"], "" if cell["type"] == "uri" else kind
