"""Responses as each provider writes them, with room for the faults that look-alike servers add."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

Json = Any

DELTA_CHARS = 5


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str | None = "call_1"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    refusal: str | None = None
    finish: str | None = None
    """`stop`, `calls` or `length`; by default, what fits the reply."""
    is_cumulative: bool = False
    """Whether each delta is all the text so far."""
    text_settings: Json = None
    """The `text` of a Responses request, which the response repeats."""

    def reason(self, *, stop: str, calls: str, length: str) -> str:
        return {"stop": stop, "calls": calls, "length": length}[self.finish or ("calls" if self.calls else "stop")]

    def deltas(self, text: str) -> list[str]:
        pieces = [text[start : start + DELTA_CHARS] for start in range(0, len(text), DELTA_CHARS)]
        return list(accumulate(pieces)) if self.is_cumulative else pieces


def data(event: Json) -> str:
    return f"data: {json.dumps(event)}\n\n"


def named(kind: str, **members: Json) -> str:
    return f"event: {kind}\n" + data({"type": kind} | members)


def with_id(call: Call, key: str = "id") -> Json:
    return {} if call.id is None else {key: call.id}


def chat_body(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None, "refusal": reply.refusal}
    if reply.calls:
        message["tool_calls"] = [chat_call(call, call.arguments) for call in reply.calls]
    reason = reply.reason(stop="stop", calls="tool_calls", length="length")
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": 30},
    }


def chat_call(call: Call, arguments: str) -> Json:
    return with_id(call) | {"type": "function", "function": {"name": call.name, "arguments": arguments}}


def chat_stream(reply: Reply) -> Iterator[str]:
    body = chat_body(reply)
    head = {"id": body["id"], "object": "chat.completion.chunk", "created": 1, "model": "m"}

    def chunk(delta: Json, reason: str | None = None) -> str:
        return data(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    yield chunk({"role": "assistant", "content": ""})
    for delta in reply.deltas(reply.refusal or ""):
        yield chunk({"refusal": delta})
    for delta in reply.deltas(reply.text):
        yield chunk({"content": delta})
    for index, call in enumerate(reply.calls):
        yield chunk({"tool_calls": [{"index": index} | chat_call(call, "")]})
        for delta in reply.deltas(call.arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": delta}}]})
    yield chunk({}, body["choices"][0]["finish_reason"])
    yield "data: [DONE]\n\n"


def responses_body(reply: Reply) -> Json:
    items: list[Json] = []
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        items.append({"type": "message", "role": "assistant", "content": [part]})
    for call in reply.calls:
        items.append({"type": "function_call", "name": call.name, "arguments": call.arguments})
        items[-1] |= with_id(call, "call_id")
    is_cut = reply.finish == "length"
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "incomplete" if is_cut else "completed",
        "error": None,
        "text": reply.text_settings,
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": [item | {"id": f"item_{index}", "status": "completed"} for index, item in enumerate(items)],
        "usage": {
            "input_tokens": 10,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": 20,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 30,
        },
    }


def responses_stream(reply: Reply) -> Iterator[str]:
    for number, (kind, members) in enumerate(responses_events(reply)):
        yield named(f"response.{kind}", sequence_number=number, **members)


def responses_events(reply: Reply) -> Iterator[tuple[str, Json]]:
    body = responses_body(reply)
    yield "created", {"response": body | {"status": "in_progress", "output": [], "incomplete_details": None}}
    for index, item in enumerate(body["output"]):
        place = {"item_id": item["id"], "output_index": index}
        if item["type"] == "message":
            part, place = item["content"][0], place | {"content_index": 0}
            yield "output_item.added", {"output_index": index, "item": item | {"content": []}}
            yield "content_part.added", place | {"part": part | {"text": ""}}
            for delta in reply.deltas(part["text"]):
                yield "output_text.delta", place | {"delta": delta, "logprobs": []}
            yield "output_text.done", place | {"text": part["text"], "logprobs": []}
            yield "content_part.done", place | {"part": part}
        else:
            yield "output_item.added", {"output_index": index, "item": item | {"arguments": ""}}
            for delta in reply.deltas(item["arguments"]):
                yield "function_call_arguments.delta", place | {"delta": delta}
            yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield body["status"], {"response": body}


def anthropic_message(content: list[Json], reason: str | None) -> Json:
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    return head | {"content": content, "stop_reason": reason, "usage": {"input_tokens": 10, "output_tokens": 20}}


def anthropic_reason(reply: Reply) -> str:
    return reply.reason(stop="end_turn", calls="tool_use", length="max_tokens")


def anthropic_use(call: Call, arguments: Json) -> Json:
    return {"type": "tool_use"} | with_id(call) | {"name": call.name, "input": arguments}


def anthropic_body(reply: Reply) -> Json:
    texts = [{"type": "text", "text": reply.text}] if reply.text else []
    uses = [anthropic_use(call, json.loads(call.arguments)) for call in reply.calls]
    return anthropic_message(texts + uses, anthropic_reason(reply))


def anthropic_stream(reply: Reply) -> Iterator[str]:
    blocks = [({"type": "text", "text": ""}, "text_delta", "text", reply.text)] if reply.text else []
    blocks += [(anthropic_use(call, {}), "input_json_delta", "partial_json", call.arguments) for call in reply.calls]
    yield named("message_start", message=anthropic_message([], None))
    for index, (block, kind, key, text) in enumerate(blocks):
        yield named("content_block_start", index=index, content_block=block)
        for delta in reply.deltas(text):
            yield named("content_block_delta", index=index, delta={"type": kind, key: delta})
        yield named("content_block_stop", index=index)
    yield named("message_delta", delta={"stop_reason": anthropic_reason(reply)}, usage={"output_tokens": 20})
    yield named("message_stop")


def gemini_event(parts: list[Json], **members: Json) -> Json:
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0} | members]}


def gemini_calls(reply: Reply) -> list[Json]:
    return [{"functionCall": {"name": call.name, "args": json.loads(call.arguments)}} for call in reply.calls]


def gemini_reason(reply: Reply) -> str:
    return reply.reason(stop="STOP", calls="STOP", length="MAX_TOKENS")


def gemini_body(reply: Reply) -> Json:
    texts = [{"text": reply.text}] if reply.text else []
    return gemini_event(texts + gemini_calls(reply), finishReason=gemini_reason(reply))


def gemini_stream(reply: Reply) -> Iterator[str]:
    for part in [{"text": delta} for delta in reply.deltas(reply.text)] + gemini_calls(reply):
        yield data(gemini_event([part]))
    yield data(gemini_event([{"text": ""}], finishReason=gemini_reason(reply)))


@dataclass(frozen=True)
class Ollama:
    """`/api/chat` and `/api/generate` differ only in where an event has its text and its calls."""

    is_chat: bool

    def event(self, text: str, calls: tuple[Call, ...], reason: str | None) -> Json:
        functions = [
            {"index": index, "name": call.name, "arguments": json.loads(call.arguments)}
            for index, call in enumerate(calls)
        ]
        tool_calls = {"tool_calls": [{"function": function} for function in functions]} if calls else {}
        event: Json = {"model": "m", "created_at": "2025-01-01T00:00:00Z"}
        if self.is_chat:
            event["message"] = {"role": "assistant", "content": text} | tool_calls
        else:
            event |= {"response": text} | tool_calls
        if reason is None:
            return event | {"done": False}
        return event | {"done": True, "done_reason": reason, "prompt_eval_count": 10, "eval_count": 20}

    def body(self, reply: Reply) -> Json:
        return self.event(reply.text, reply.calls, reply.reason(stop="stop", calls="stop", length="length"))

    def stream(self, reply: Reply) -> Iterator[str]:
        events = [self.event(delta, (), None) for delta in reply.deltas(reply.text)]
        if reply.calls:
            events.append(self.event("", reply.calls, None))
        events.append(self.event("", (), reply.reason(stop="stop", calls="stop", length="length")))
        return (json.dumps(event) + "\n" for event in events)


@dataclass(frozen=True)
class Endpoint:
    body: Callable[[Reply], Json]
    stream: Callable[[Reply], Iterator[str]]
    stream_type: str = "text/event-stream"


ENDPOINTS = {
    "/chat/completions": Endpoint(chat_body, chat_stream),
    "/responses": Endpoint(responses_body, responses_stream),
    "/messages": Endpoint(anthropic_body, anthropic_stream),
    "/models/": Endpoint(gemini_body, gemini_stream),
    "/api/chat": Endpoint(Ollama(is_chat=True).body, Ollama(is_chat=True).stream, "application/x-ndjson"),
    "/api/generate": Endpoint(Ollama(is_chat=False).body, Ollama(is_chat=False).stream, "application/x-ndjson"),
}
