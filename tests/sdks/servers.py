"""A scripted provider and the sidecar, both on loopback."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO, Any

from wire import ENDPOINTS, Json, Reply


@dataclass(frozen=True)
class Response:
    chunks: Iterable[str]
    content_type: str = "application/json"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    path: str
    body: Json

    def respond(self, reply: Reply) -> Response:
        """`reply` in the dialect and the form that this request asks for."""
        reply = replace(reply, text_settings=self.body.get("text"))
        endpoint = next(endpoint for part, endpoint in ENDPOINTS.items() if part in self.path)
        if self.body.get("stream", self.path.startswith("/api/")) or "streamGenerateContent" in self.path:
            return Response(endpoint.stream(reply), endpoint.stream_type)
        return Response([json.dumps(endpoint.body(reply))])


class Upstream(ThreadingHTTPServer):
    """Answers as its script says, and keeps the requests since that script was set."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.says(Reply())

    def follows(self, script: Callable[[Request], Response]) -> None:
        self.script = script
        self.requests: list[Request] = []

    def says(self, *replies: Reply) -> None:
        """Gives these replies in turn, and the last one from then on."""
        self.follows(lambda request: request.respond(replies[min(len(self.requests), len(replies)) - 1]))


class Handler(BaseHTTPRequestHandler):
    server: Upstream
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = Request(self.path, json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.server.requests.append(request)
        response = self.server.script(request)
        self.send_response(response.status)
        for name, value in ({"content-type": response.content_type} | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        # The sidecar hangs up on a reply that is lost.
        with suppress(ConnectionError):
            for chunk in response.chunks:
                self.wfile.write(chunk.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def running_upstream() -> Iterator[Upstream]:
    with Upstream() as upstream:
        threading.Thread(target=upstream.serve_forever, args=(0.01,), daemon=True).start()
        yield upstream
        upstream.shutdown()


@contextmanager
def running_sidecar(binary: str, settings: str) -> Iterator[str]:
    """Runs `jsonheal serve` with this settings file, and gives its URL."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "jsonheal.toml")
        config.write_text(settings)
        command = [binary, "serve", "--listen", "127.0.0.1:0", "--config", str(config)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={}) as process:
            assert process.stderr
            try:
                address = listening_address(process.stderr)
                # A full pipe would stop the sidecar.
                threading.Thread(target=process.stderr.read, daemon=True).start()
                yield f"http://{address}"
            finally:
                process.kill()


def listening_address(log: IO[str]) -> str:
    lines = []
    for line in log:
        if '"address"' in line:
            return str(json.loads(line)["address"])
        lines.append(line)
    raise RuntimeError(f"the sidecar did not start: {''.join(lines)}")
