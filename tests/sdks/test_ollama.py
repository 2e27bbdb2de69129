"""The official `ollama` client reads healed streams and bodies."""

import json
from collections.abc import Iterator

import ollama
import pytest

from sdks import MESSAGES, PROMPT, Place
from servers import Response, Upstream
from test_calls import HERMES, TOOLS, WEATHER
from wire import Call, Json, Reply

pytestmark = pytest.mark.parametrize("stream", [False, True])
each_endpoint = pytest.mark.parametrize("endpoint", ["chat", "generate"])

SCHEMA = Place.model_json_schema()
PARIS = '{"city": "Paris"}'


@pytest.fixture(scope="module")
def client(sidecar: str) -> Iterator[ollama.Client]:
    with ollama.Client(host=sidecar) as client:
        yield client


def ask(client: ollama.Client, endpoint: str, stream: Json, **members: Json) -> list[Json]:
    if endpoint == "chat":
        response: Json = client.chat("m", MESSAGES, stream=stream, **members)
    else:
        response = client.generate("m", PROMPT, stream=stream, **members)
    return list(response) if stream else [response]


def text(events: list[Json]) -> str:
    return "".join((event.message.content if "message" in event else event.response) or "" for event in events)


def calls(events: list[Json]) -> list[Json]:
    return [call.function.model_dump() for event in events for call in event.message.tool_calls or []]


@each_endpoint
@pytest.mark.parametrize("wanted", ["json", SCHEMA], ids=["json", "schema"])
def test_an_answer_is_healed(
    client: ollama.Client, upstream: Upstream, endpoint: str, stream: bool, wanted: Json
) -> None:
    upstream.says(Reply("Sure:\n```json\n{'city': 'Paris',}\n```"))
    events = ask(client, endpoint, stream, format=wanted)
    assert text(events) == PARIS
    assert (events[-1].done, events[-1].done_reason, events[-1].eval_count) == (True, "stop", 20)


@each_endpoint
def test_a_reply_that_misses_its_schema_is_asked_for_again(
    client: ollama.Client, upstream: Upstream, endpoint: str, stream: bool
) -> None:
    upstream.says(Reply('{"town": "Paris"}'), Reply(PARIS))
    assert text(ask(client, endpoint, stream, format=SCHEMA)) == PARIS
    assert "town" in json.dumps(upstream.requests[1].body)


@each_endpoint
def test_a_cut_off_raises(client: ollama.Client, upstream: Upstream, endpoint: str, stream: bool) -> None:
    upstream.says(Reply('{"city": "Par', finish="length"))
    with pytest.raises(ollama.ResponseError, match="cut-off"):
        ask(client, endpoint, stream, format=SCHEMA)


@each_endpoint
def test_plain_text_passes(client: ollama.Client, upstream: Upstream, endpoint: str, stream: bool) -> None:
    upstream.says(Reply("It is {probably} Paris."))
    assert text(ask(client, endpoint, stream)) == "It is {probably} Paris."


@each_endpoint
def test_the_servers_own_error_arrives(client: ollama.Client, upstream: Upstream, endpoint: str, stream: bool) -> None:
    upstream.follows(lambda _: Response(['{"error": "model \'m\' not found"}'], status=404))
    with pytest.raises(ollama.ResponseError) as raised:
        ask(client, endpoint, stream, format=SCHEMA)
    assert (raised.value.status_code, raised.value.error) == (404, "model 'm' not found")


def test_a_call_written_as_text_is_lifted(client: ollama.Client, upstream: Upstream, stream: bool) -> None:
    upstream.says(Reply(f"Let me look.\n{HERMES}"))
    events = ask(client, "chat", stream, tools=TOOLS["openai-chat"])
    assert (text(events).strip(), calls(events)) == ("Let me look.", [WEATHER])
    assert events[-1].done


def test_a_call_is_mended(client: ollama.Client, upstream: Upstream, stream: bool) -> None:
    upstream.says(Reply(calls=(Call("functions.get_weather", '{"city": "Oslo", "days": "3"}'),)))
    assert calls(ask(client, "chat", stream, tools=TOOLS["openai-chat"])) == [WEATHER]
