"""A provider's errors and refusals reach the OpenAI SDK as they do without the sidecar."""

import json
from collections.abc import Iterator

import openai
import pytest

from clients import Clients
from sdks import MESSAGES, Place
from servers import Response, Upstream, running_sidecar
from wire import Json, Reply

pytestmark = pytest.mark.parametrize("stream", [False, True])

ERRORS = {
    401: ("invalid_api_key", {}),
    429: ("rate_limit_exceeded", {"retry-after-ms": "1", "x-ratelimit-remaining-requests": "0"}),
}


@pytest.fixture
def sidecar(binary: str, upstream: Upstream) -> Iterator[str]:
    """A sidecar for each test, since an error starts a cooldown."""
    with running_sidecar(binary, f"[[upstream]]\nurl = '{upstream.url}'") as url:
        yield url


def fail_with(upstream: Upstream, status: int) -> None:
    code, headers = ERRORS[status]
    body = json.dumps({"error": {"message": "Not now.", "type": "requests", "param": None, "code": code}})
    upstream.follows(lambda _: Response([body], status=status, headers=headers | {"x-request-id": "req_1"}))


def ask(url: str, stream: bool) -> Json:
    """With the SDK's default retries."""
    completions = openai.OpenAI(base_url=f"{url}/v1", api_key="none").chat.completions
    request: Json = {"model": "m", "messages": MESSAGES, "response_format": Place}
    if not stream:
        return completions.parse(**request).choices[0]
    with completions.stream(**request) as events:
        return events.get_final_completion().choices[0]


@pytest.mark.parametrize("status", ERRORS)
def test_an_error_in_python(upstream: Upstream, sidecar: str, status: int, stream: bool) -> None:
    def seen(url: str) -> Json:
        fail_with(upstream, status)
        with pytest.raises(openai.APIStatusError) as raised:
            ask(url, stream)
        error = raised.value
        headers = {name: error.response.headers.get(name) for name in ERRORS[status][1]}
        return type(error), error.status_code, error.body, error.request_id, headers, len(upstream.requests)

    assert seen(sidecar) == seen(upstream.url)


@pytest.mark.parametrize("status", ERRORS)
def test_an_error_in_node(clients: Clients, upstream: Upstream, sidecar: str, status: int, stream: bool) -> None:
    fail_with(upstream, status)
    for url in (upstream.url, sidecar):
        assert clients.run("node", "openai-chat", url, stream=stream, typed=True) == {
            "error": f"Error: {status} Not now."
        }


def test_a_refusal(upstream: Upstream, sidecar: str, stream: bool) -> None:
    upstream.says(Reply(refusal="I cannot help with that."))
    direct = ask(upstream.url, stream)
    assert direct.message.refusal == "I cannot help with that."
    assert ask(sidecar, stream) == direct
    assert len(upstream.requests) == 2
