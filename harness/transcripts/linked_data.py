"""Our own export as RDF: TriG, N-Quads, JSON-LD, and rdflib's Dataset."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Store, parse, serialize

from harness.errors import InputError
from harness.scope import Scope
from harness.store.databases.embedded import Embedded
from harness.store.graph import Graph
from harness.store.peers import Peers
from harness.store.rdf import PREFIXES, term
from harness.transcripts import archive, files
from harness.transcripts.archive import Header, PinnedText, Record
from harness.transcripts.contents import Contents

if TYPE_CHECKING:
    import rdflib

FORMATS = {".trig": RdfFormat.TRIG, ".nq": RdfFormat.N_QUADS, ".jsonld": RdfFormat.JSON_LD}

_LONGEST = 15 << 20  # bytes in one literal as written; Oxigraph's parsers stop at 16 MiB
_PIECE = _LONGEST // 6  # characters, each of which may be written as \uXXXX
_AT_ONCE = 500


def write(quads: Iterable[Quad], file: IO[bytes], suffix: str) -> None:
    serialize((piece for quad in quads for piece in _pieces(quad)), file, FORMATS[suffix], prefixes=PREFIXES)


def dataset(quads: Iterable[Quad]) -> rdflib.Dataset:
    import rdflib
    from rdflib.graph import DATASET_DEFAULT_GRAPH_ID

    def converted(node: Any) -> Any:
        if isinstance(node, Literal):
            plain = node.datatype.value == PREFIXES["xsd"] + "string"
            return rdflib.Literal(node.value, datatype=None if plain else node.datatype.value)
        return rdflib.URIRef(node.value) if isinstance(node, NamedNode) else DATASET_DEFAULT_GRAPH_ID

    made = rdflib.Dataset(default_union=True)
    for prefix, namespace in PREFIXES.items():
        made.bind(prefix, namespace)
    for quad in quads:
        subject, predicate, value, graph = map(converted, quad)
        made.add((subject, predicate, value, graph))
    return made


def read(path: Path) -> Iterator[Record]:
    """By way of a scratch store and JSON Lines, so that it passes the same checks."""
    with TemporaryDirectory() as scratch:
        try:
            _load(path, Path(scratch) / "graph")
            with closing(Graph(Embedded(Path(scratch)), Peers(), str(path))) as graph:
                lines = archive.write(_contents(graph).records())
                yield from archive.read((str(path), json.loads(line)) for line in lines)
        except InputError:
            raise
        except (SyntaxError, MemoryError) as error:
            raise InputError(f"{path} cannot be read as {FORMATS[files.suffix(path)]}: {error}") from None
        except (LookupError, ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} lacks a property, or has a wrong value: {error}.") from None


def _load(path: Path, folder: Path) -> None:
    with files.opened(path) as file:
        store, quads = Store(folder), _joined(parse(file, FORMATS[files.suffix(path)]))
        while some := list(islice(quads, _AT_ONCE)):
            store.extend(some)
        store.flush()


def _contents(graph: Graph) -> Contents:
    everything = Scope.reader(None)
    notebooks = graph.notebooks(everything)
    pinned = [
        PinnedText(notebook.user, file, text)  # type: ignore[arg-type]
        for notebook in notebooks
        for file, text in notebook.files.items()
        if notebook.user and text
    ]
    notes = [note for notebook in notebooks for note in notebook.catalogue.notes.values()]
    header = Header(token_ratios=json.loads(graph.setting("tokenRatios") or "{}"))
    return Contents(graph, header, graph.sessions(everything), notes, pinned)


def _pieces(quad: Quad) -> Iterator[Quad]:
    """A literal that could not be read back goes as several, each led by its position."""
    value = quad.object
    if (
        isinstance(value, Literal)
        and len(text := value.value) > _PIECE
        and len(str(value).encode()) > _LONGEST
    ):
        for at in range(0, len(text), _PIECE):
            piece = Literal(f"{at} {text[at : at + _PIECE]}", datatype=term("Piece"))
            yield Quad(quad.subject, quad.predicate, piece, quad.graph_name)
    else:
        yield quad


def _joined(quads: Iterable[Quad]) -> Iterator[Quad]:
    pieces: defaultdict[Any, dict[int, str]] = defaultdict(dict)
    for quad in quads:
        if isinstance(value := quad.object, Literal) and value.datatype == term("Piece"):
            at, _, text = value.value.partition(" ")
            pieces[quad.subject, quad.predicate, quad.graph_name][int(at)] = text
        else:
            yield quad
    for (subject, predicate, graph), texts in pieces.items():
        yield Quad(subject, predicate, Literal("".join(texts[at] for at in sorted(texts))), graph)
