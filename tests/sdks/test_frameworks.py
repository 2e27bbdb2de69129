"""Whatever a framework gets right directly, it gets right through the sidecar, with at most one generation more."""

import json
from collections.abc import Callable

import pytest

from clients import Clients
from servers import Request, Response, Upstream
from wire import Call, Json, Reply

ADA = {"name": "Ada", "age": 36}
RIGHT = json.dumps(ADA)
FAULTS = {
    "fence": f"```json\n{RIGHT}\n```",
    "quoted number": '{"name": "Ada", "age": "36"}',
    "missing member": '{"name": "Ada"}',
    "extra member": '{"name": "Ada", "age": 36, "city": "London"}',
    "call as text": RIGHT,
    "cut-off": '{"name": "Ada", "age": 3',
}

APIS = ["chat", "responses"]
MODES = [
    *(
        ("python", f"{framework}-{mode}", api, stream)
        for framework in ("langchain", "pydantic-ai")
        for mode in ("structured", "json", "tool")
        for api in APIS
        for stream in (False, True)
    ),
    # instructor streams only as `Partial`, and has only its tool mode on Responses.
    *(("python", f"instructor-{mode}", "chat", False) for mode in ("structured", "json", "tool")),
    ("python", "instructor-tool", "responses", False),
    *(
        ("node", f"vercel-{mode}", api, stream)
        for mode in ("structured", "tool")
        for api in APIS
        for stream in (False, True)
    ),
]


def turns(request: Request) -> int:
    messages = request.body.get("messages") or request.body["input"]
    return 1 if isinstance(messages, str) else len(messages)


def model(upstream: Upstream, fault: str | None) -> Callable[[Request], Response]:
    """A model that makes this fault until the conversation has grown. A plain retry gets the fault again."""

    def respond(request: Request) -> Response:
        made = fault if turns(request) == turns(upstream.requests[0]) else None
        text = FAULTS[made] if made else RIGHT
        finish = "length" if made == "cut-off" else None
        names = [tool.get("function", tool)["name"] for tool in request.body.get("tools", [])]
        if made == "call as text":
            call = {"name": names[0] if names else "Person", "arguments": ADA}
            return request.respond(Reply(f"<tool_call>\n{json.dumps(call)}\n</tool_call>"))
        if names:
            return request.respond(Reply(calls=(Call(names[0], text, f"call_{turns(request)}"),), finish=finish))
        return request.respond(Reply(text, finish=finish))

    return respond


@pytest.mark.parametrize(("language", "client", "api", "stream"), MODES)
def test_a_right_reply_takes_one_generation(
    clients: Clients, upstream: Upstream, sidecar: str, language: str, client: str, api: str, stream: bool
) -> None:
    for url in (upstream.url, sidecar):
        upstream.follows(model(upstream, None))
        assert clients.run(language, client, url, api=api, stream=stream) == {"answer": ADA}
        assert len(upstream.requests) == 1


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("language", "client", "api", "stream"), MODES)
def test_the_sidecar_makes_nothing_worse(
    clients: Clients,
    upstream: Upstream,
    sidecar: str,
    record_property: Callable[[str, object], None],
    language: str,
    client: str,
    api: str,
    stream: bool,
    fault: str,
) -> None:
    def run(url: str) -> tuple[Json, int]:
        upstream.follows(model(upstream, fault))
        return clients.run(language, client, url, api=api, stream=stream), len(upstream.requests)

    direct, direct_generations = run(upstream.url)
    healed, healed_generations = run(sidecar)
    works = {"answer": ADA}
    if direct == works:
        record_property("pair", "work both ways" if healed == works else "broken")
    else:
        record_property("pair", "rescued" if healed == works else "fail both ways")

    assert healed_generations <= direct_generations + 1
    # JSON mode sends no schema, so there the sidecar cannot know what the framework will refuse.
    if direct == works or not client.endswith("-json"):
        assert healed == works, direct
    else:
        assert healed == works or "error" in healed
