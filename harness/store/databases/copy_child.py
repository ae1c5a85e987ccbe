"""The process that copies a snapshot to fresh files. Oxigraph would hold the interpreter for seconds."""

import os
import sys
import threading

from pyoxigraph import Store


def end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(source: str, target: str) -> None:
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        copy = Store(target)
        copy.bulk_extend(iter(Store.read_only(source)))
        copy.flush()
    except (OSError, RuntimeError) as error:
        sys.exit(ascii(str(error))[1:-1])


if __name__ == "__main__":
    main(*sys.argv[1:])
