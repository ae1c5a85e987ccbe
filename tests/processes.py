"""The `harness` command as a process of its own, in the test's folder."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import eventually

PATIENCE = 60  # seconds, for a machine under load


def configure(server, *lines):
    Path("config.toml").write_text(
        f'provider = {{ base_url = "{server.url}", api_key_env = "STANDIN_KEY", max_retries = 0 }}\n'
        + "\n".join(['models.embedding = "none"', *lines])
    )


def environment():
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}


@contextmanager
def started(*arguments, first="", **streams):
    """`first` is Python to run before the command. Unless told otherwise, it prints to the file `output`."""
    program = f"import sys\n{first}\nfrom harness.cli import main\nsys.exit(main())"
    with Path("output").open("wb") as file:
        streams = {"stdin": subprocess.PIPE, "stdout": file, "stderr": file} | streams
        with subprocess.Popen(
            [sys.executable, "-c", program, *arguments], env=environment(), **streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def served(*options, first=""):
    """`harness serve`, and its address."""
    with started("serve", "--port", "0", *options, first=first) as process:
        eventually(lambda: "The inspector is at" in output() or process.poll() is not None, PATIENCE)
        assert process.poll() is None, output()
        yield process, output().partition("Listening on ")[2].partition(",")[0]


def output():
    return Path("output").read_text(encoding="utf-8")


def printed(text):
    assert eventually(lambda: text in output(), PATIENCE), output()
