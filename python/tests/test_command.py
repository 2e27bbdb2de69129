"""The command that the wheel installs."""

import http.client
import json
import signal
import subprocess
import sys
import sysconfig
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

import pytest

JSONHEAL = str(Path(sysconfig.get_path("scripts"), "jsonheal"))


def run(*command: str, stdin: str = "") -> tuple[int, str]:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout


def test_the_output_and_the_exit_status_are_the_commands_own() -> None:
    assert run(JSONHEAL, "text", stdin="Sure: {'a': 1,}") == (0, '{"a": 1}')
    assert run(JSONHEAL, "text", stdin='{"a": ') == (1, "")
    assert run(JSONHEAL, "no-such-command") == (2, "")


def test_the_package_has_the_version_of_the_crate() -> None:
    assert run(sys.executable, "-m", "jsonheal", "--version") == (0, f"jsonheal {version('jsonheal')}\n")


class Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        choice = {"index": 0, "message": {"role": "assistant", "content": "{'a': 1,}"}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"object": "chat.completion", "choices": [choice]}).encode())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_sidecar_heals_a_reply_and_stops_cleanly(stop: signal.Signals) -> None:
    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.handle_request, daemon=True).start()
        upstream = f"http://127.0.0.1:{provider.server_port}/v1"
        command = [JSONHEAL, "serve", "--listen", "127.0.0.1:0", "--upstream", upstream]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={}) as sidecar:
            try:
                assert sidecar.stderr
                address = next(json.loads(line)["address"] for line in sidecar.stderr if '"address"' in line)
                client = http.client.HTTPConnection(address, timeout=60)
                request = {"model": "m", "messages": [], "response_format": {"type": "json_object"}}
                client.request("POST", "/v1/chat/completions", json.dumps(request))
                assert json.load(client.getresponse())["choices"][0]["message"]["content"] == '{"a": 1}'
                client.close()
                sidecar.send_signal(stop)
                assert sidecar.wait(60) == 0
            finally:
                sidecar.kill()
