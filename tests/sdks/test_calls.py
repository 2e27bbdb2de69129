"""The official SDKs assemble the calls that the sidecar has mended or lifted."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from clients import Clients
from sdks import SDKS
from servers import Response, Upstream
from wire import Call, Json, Reply

pytestmark = pytest.mark.parametrize("language", ["python", "node"])

SCHEMAS = {
    "get_weather": {
        "type": "object",
        "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
        "required": ["city"],
    },
    "get_time": {"type": "object", "properties": {}},
}
TOOLS: dict[str, Json] = {
    "openai-chat": [{"type": "function", "function": {"name": n, "parameters": s}} for n, s in SCHEMAS.items()],
    "openai-responses": [{"type": "function", "name": n, "parameters": s} for n, s in SCHEMAS.items()],
    "anthropic": [{"name": n, "input_schema": s} for n, s in SCHEMAS.items()],
    "gemini": [{"functionDeclarations": [{"name": n, "parametersJsonSchema": s} for n, s in SCHEMAS.items()]}],
}
FINISH = {"openai-chat": "tool_calls", "openai-responses": "completed", "anthropic": "tool_use", "gemini": "STOP"}

OSLO = '{"city": "Oslo", "days": 3}'
WEATHER = {"name": "get_weather", "arguments": json.loads(OSLO)}
TIME = {"name": "get_time", "arguments": {}}
HERMES = f"<tool_call>\n{json.dumps(WEATHER)}\n</tool_call>"

# The forms that can have a fault: each is a dialect, and whether it streams.
ALL = [(dialect, stream) for dialect in SDKS for stream in (False, True)]
WITH_IDS = [(dialect, stream) for dialect, stream in ALL if dialect != "gemini"]
WITH_ARGUMENTS_AS_TEXT = [form for form in WITH_IDS if form != ("anthropic", False)]
WITH_DELTAS = [(dialect, True) for dialect in SDKS if dialect != "gemini"]
WITH_FINISH_FOR_CALLS = [(dialect, stream) for dialect, stream in ALL if dialect in ("openai-chat", "anthropic")]


@dataclass(frozen=True)
class Case:
    forms: list[tuple[str, bool]]
    reply: Reply
    calls: tuple[Json, ...] = (WEATHER,)
    text: str = ""


def weather(arguments: str = OSLO, name: str = "get_weather", call_id: str | None = "call_1") -> tuple[Call, ...]:
    return (Call(name, arguments, call_id),)


CASES = {
    "syntax": Case(WITH_ARGUMENTS_AS_TEXT, Reply(calls=weather("```json\n{'city': 'Oslo', days: 3,}\n```"))),
    "quoted number": Case(ALL, Reply(calls=weather('{"city": "Oslo", "days": "3"}'))),
    "stringified": Case(ALL, Reply(calls=weather(json.dumps(OSLO)))),
    "null arguments": Case(ALL, Reply(calls=(Call("get_time", "null"),)), (TIME,)),
    "empty arguments": Case(WITH_ARGUMENTS_AS_TEXT, Reply(calls=(Call("get_time", ""),)), (TIME,)),
    "prefixed name": Case(ALL, Reply(calls=weather(name="functions.get_weather"))),
    "leaked token": Case(ALL, Reply(calls=weather(name="get_weather<|channel|>commentary"))),
    "missing id": Case(WITH_IDS, Reply(calls=weather(call_id=None))),
    "shared id": Case(WITH_IDS, Reply(calls=(*weather(), Call("get_time", "{}"))), (WEATHER, TIME)),
    "cumulative": Case(WITH_DELTAS, Reply(calls=weather(), is_cumulative=True)),
    "finish reason": Case(WITH_FINISH_FOR_CALLS, Reply(calls=weather(), finish="stop")),
    "Hermes": Case(ALL, Reply(HERMES)),
    "Hermes after prose": Case(ALL, Reply(f"Let me look.\n{HERMES}"), text="Let me look."),
    "Qwen3-Coder": Case(
        ALL,
        Reply(
            "<tool_call>\n<function=get_weather>\n<parameter=city>\nOslo\n</parameter>\n"
            "<parameter=days>\n3\n</parameter>\n</function>\n</tool_call>"
        ),
    ),
    "Llama": Case(ALL, Reply(f'{{"name": "get_weather", "parameters": {OSLO}}}')),
    "Mistral, two calls": Case(ALL, Reply(f"[TOOL_CALLS]{json.dumps([WEATHER, TIME])}"), (WEATHER, TIME)),
}


def assert_calls(turn: Json, dialect: str, calls: list[Json]) -> None:
    assert "error" not in turn, turn
    assert [{"name": call["name"], "arguments": call["arguments"]} for call in turn["calls"]] == calls
    assert turn["finish"] == FINISH[dialect]
    if dialect != "gemini":
        ids = {call.get("id") for call in turn["calls"]} - {None, ""}
        assert len(ids) == len(calls)


@pytest.mark.parametrize(("name", "dialect", "stream"), [(name, *form) for name in CASES for form in CASES[name].forms])
def test_a_fault_in_each_dialect(
    clients: Clients, upstream: Upstream, sidecar: str, language: str, name: str, dialect: str, stream: bool
) -> None:
    case = CASES[name]
    upstream.says(case.reply)
    turn = clients.run(language, dialect, sidecar, stream=stream, members={"tools": TOOLS[dialect]})
    assert_calls(turn, dialect, list(case.calls))
    assert turn["text"].strip() == case.text
    assert len(upstream.requests) == 1


def corpus() -> list[Json]:
    """The labelled Chat exchanges that must give calls. Only Chat has indexes and names in pieces to get wrong."""
    lines = (Path(__file__).parents[3] / "shared/calls/cases.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines]
    return [case for case in cases if case["dialect"] == "openai-chat" and case["expect"] == "value" and case["calls"]]


@pytest.mark.parametrize("case", corpus(), ids=lambda case: case["id"])
def test_a_labelled_exchange(clients: Clients, upstream: Upstream, sidecar: str, language: str, case: Json) -> None:
    stream = case["form"] == "stream"
    upstream.follows(lambda _: Response([case["response"]], "text/event-stream" if stream else "application/json"))
    members = {key: value for key, value in case["request"].items() if key != "stream"}
    turn = clients.run(language, "openai-chat", sidecar, stream=stream, members=members)
    assert_calls(turn, "openai-chat", case["calls"])
