"""For the official SDKs only the base URL changes: they get a later upstream's answer, or an error with the reason."""

import time
from collections.abc import Iterator
from dataclasses import replace

import pytest

from clients import Clients
from sdks import SDKS
from servers import Request, Response, Upstream, running_sidecar, running_upstream
from wire import Reply

pytestmark = [
    pytest.mark.parametrize("language", ["python", "node"]),
    pytest.mark.parametrize("dialect", SDKS),
    pytest.mark.parametrize("stream", [False, True]),
]

PROSE = Reply("It is Paris.")


def slow_prose(request: Request) -> Response:
    """Leaves time for keep-alives."""

    def chunks() -> Iterator[str]:
        time.sleep(0.03)
        yield from response.chunks

    response = request.respond(PROSE)
    return replace(response, chunks=chunks())


@pytest.fixture(scope="module", params=["", "keep_alive = '10ms'"], ids=["quiet", "keep-alives"])
def after_prose(request: pytest.FixtureRequest, binary: str, upstream: Upstream) -> Iterator[str]:
    with running_upstream() as first:
        first.follows(slow_prose)
        tables = f"[[upstream]]\nname = 'a'\nurl = '{first.url}'\n[[upstream]]\nname = 'b'\nurl = '{upstream.url}'"
        with running_sidecar(binary, f"{request.param}\n{tables}") as url:
            yield url


def test_the_second_upstream_answers(
    clients: Clients, upstream: Upstream, after_prose: str, language: str, dialect: str, stream: bool
) -> None:
    upstream.says(Reply('```json\n{"city": "Paris"}\n```'))
    turn = clients.run(language, dialect, after_prose, stream=stream, typed=True)
    assert turn.get("answer") == {"city": "Paris"}, turn


def test_the_error_names_the_reason(
    clients: Clients, upstream: Upstream, after_prose: str, language: str, dialect: str, stream: bool
) -> None:
    upstream.says(PROSE)
    assert "b: no-json" in clients.run(language, dialect, after_prose, stream=stream, typed=True)["error"]
