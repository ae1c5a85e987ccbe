"""A real Oxigraph server and a real Redis, on loopback, which a test can kill and start again."""

import shutil
import socket
import subprocess
import sysconfig
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support import eventually


class Backend:
    def __init__(self, folder, *options):
        self.folder, self.options = folder, options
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

    @property
    def command(self):
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        assert program, "These tests need Redis or Valkey: apt install redis-server"
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.options]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"


class Gate(ThreadingHTTPServer):
    """Passes on to a server the requests that have the right `Authorization`."""

    def __init__(self, behind, authorisation):
        super().__init__(("127.0.0.1", 0), _Guard)
        self.url, self.authorisation = f"http://127.0.0.1:{self.server_port}", authorisation
        self.behind = httpx.Client(base_url=behind, trust_env=False, verify=False, timeout=60)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
        self.behind.close()


class _Guard(BaseHTTPRequestHandler):
    def do_POST(self):
        body, answer = self.rfile.read(int(self.headers["content-length"])), httpx.Response(401)
        if self.headers["authorization"] == self.server.authorisation:
            headers = {name: self.headers[name] for name in ("content-type", "accept")}
            answer = self.server.behind.post(self.path, content=body, headers=headers)
        self.send_response(answer.status_code)
        self.end_headers()
        self.wfile.write(answer.content)

    def log_message(self, *_):
        pass
