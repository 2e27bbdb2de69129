"""Reads responses with the official Python SDKs: a list of jobs on standard input, a list of results on standard output.

A result has `values`, which are the typed answers and the tool arguments that the SDK gave, or an `error`.
"""

import json
import sys
from typing import Any

import anthropic
import openai
from google import genai
from pydantic import BaseModel


class Place(BaseModel):
    city: str


MESSAGES = [{"role": "user", "content": "Name a city."}]


def read_chat(url: str, stream: bool, typed: bool) -> list[Any]:
    completions = openai.OpenAI(base_url=url, api_key="none", max_retries=0).chat.completions
    request: dict[str, Any] = {"model": "m", "messages": MESSAGES} | ({"response_format": Place} if typed else {})
    if stream:
        with completions.stream(**request) as events:
            message = events.get_final_completion().choices[0].message
    else:
        message = completions.parse(**request).choices[0].message
    return [message.parsed, *(json.loads(call.function.arguments or "{}") for call in message.tool_calls or [])]


def read_responses(url: str, stream: bool, typed: bool) -> list[Any]:
    responses = openai.OpenAI(base_url=url, api_key="none", max_retries=0).responses
    request: dict[str, Any] = {"model": "m", "input": MESSAGES} | ({"text_format": Place} if typed else {})
    if stream:
        with responses.stream(**request) as events:
            response = events.get_final_response()
    else:
        response = responses.parse(**request)
    calls = (json.loads(item.arguments or "{}") for item in response.output if item.type == "function_call")
    return [response.output_parsed, *calls]


def read_anthropic(url: str, stream: bool, typed: bool) -> list[Any]:
    messages = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0).messages
    request: dict[str, Any] = {"model": "m", "max_tokens": 99, "messages": MESSAGES}
    request |= {"output_format": Place} if typed else {}
    if stream:
        with messages.stream(**request) as events:
            message = events.get_final_message()
    else:
        message = messages.parse(**request)
    return [message.parsed_output, *(block.input for block in message.content if block.type == "tool_use")]


def read_gemini(url: str, stream: bool, typed: bool) -> list[Any]:
    config: Any = {"response_mime_type": "application/json", "response_schema": Place} if typed else {}
    request: dict[str, Any] = {"model": "m", "contents": "Name a city.", "config": config}
    with genai.Client(api_key="none", http_options={"base_url": url}) as client:
        models = client.models
        chunks = list(models.generate_content_stream(**request)) if stream else [models.generate_content(**request)]
    # This SDK joins no stream, so its users do.
    text = "".join(chunk.text or "" for chunk in chunks)
    answer = Place.model_validate_json(text) if stream and typed else chunks[0].parsed
    return [answer, *(call.args for chunk in chunks for call in chunk.function_calls or [])]


READERS = {
    "openai-chat": read_chat,
    "openai-responses": read_responses,
    "anthropic": read_anthropic,
    "gemini": read_gemini,
}


def run(job: dict[str, Any]) -> dict[str, Any]:
    try:
        values = READERS[job["dialect"]](job["url"], job["stream"], job["typed"])
    except Exception as error:  # noqa: BLE001 - whatever an SDK raises is the result
        return {"error": repr(error)}
    return {"values": [value for value in values if value is not None]}


if __name__ == "__main__":
    json.dump([run(job) for job in json.load(sys.stdin)], sys.stdout, default=BaseModel.model_dump)
