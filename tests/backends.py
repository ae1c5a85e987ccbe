"""A real Oxigraph server and a real Redis, on loopback, which a test can kill and start again."""

import shutil
import socket
import subprocess
import sysconfig

from tests.support import eventually


class Backend:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def start(self):
        self.process = subprocess.Popen(
            self.command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        assert eventually(self._listening, 30), f"{self.command[0]} did not start"
        return self

    def kill(self, *exception):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, kill

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Oxigraph(Backend):
    @property
    def command(self):
        program = shutil.which("oxigraph", path=sysconfig.get_path("scripts"))
        return [program, "serve", "--location", "graph", "--bind", f"127.0.0.1:{self.port}"]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"


class Redis(Backend):
    """It keeps nothing on disk, so a restart loses everything."""

    options = ()

    @property
    def command(self):
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        assert program, "These tests need Redis or Valkey: apt install redis-server"
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.options]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"
