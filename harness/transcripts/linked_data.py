"""Our own export as RDF: TriG, N-Quads, JSON-LD, and rdflib's Dataset."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, serialize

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
_CHILD = Path(__file__).with_name("rdf_child.py")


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
        except (LookupError, ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} lacks a property, or has a wrong value: {error}.") from None


def _load(path: Path, folder: Path) -> None:
    format = FORMATS[files.suffix(path)]
    command = [sys.executable, "-P", str(_CHILD), format.file_extension, str(folder), term("Piece").value]
    with files.opened(path) as file, Popen(command, stdin=PIPE, stdout=PIPE, encoding="utf-8") as child:
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError), child.stdin:  # it stops reading at a fault
            shutil.copyfileobj(file, child.stdin)
        fault = child.stdout.read().strip()
    if child.returncode:
        raise InputError(f"{path} cannot be read as {format}: {fault or 'it is nested too deeply'}.")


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
    header = Header(token_ratios=json.loads(graph.setting("tokenRatios") or "{}"), salt=graph.setting("salt"))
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
