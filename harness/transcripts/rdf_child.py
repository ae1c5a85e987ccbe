"""The process that loads RDF from standard input into a scratch store, as deep nesting crashes the parsers.

Its arguments are the format's extension, the store's folder, and the datatype of a long literal's pieces.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Store, Triple, parse

_AT_ONCE = 500


def joined(quads: Iterable[Quad], piece: NamedNode) -> Iterator[Quad]:
    pieces: defaultdict[Any, dict[int, str]] = defaultdict(dict)
    for quad in quads:
        if isinstance(value := quad.object, Triple):
            raise ValueError("an export has no triple terms")
        if isinstance(value, Literal) and value.datatype == piece:
            at, _, text = value.value.partition(" ")
            pieces[quad.subject, quad.predicate, quad.graph_name][int(at)] = text
        else:
            yield quad
    for (subject, predicate, graph), texts in pieces.items():
        yield Quad(subject, predicate, Literal("".join(texts[at] for at in sorted(texts))), graph)


def main(extension: str, folder: str, piece: str) -> None:
    try:
        store = Store(folder)
        quads = joined(parse(sys.stdin.buffer, RdfFormat.from_extension(extension)), NamedNode(piece))
        while some := list(islice(quads, _AT_ONCE)):
            store.extend(some)
        store.flush()
    except (SyntaxError, MemoryError, ValueError, OSError) as error:
        print(ascii(" ".join(str(error).split()))[1:-1][:300], flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
