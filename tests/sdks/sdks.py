"""The official Python SDKs, each assembling a turn with its own accumulator.

A job may set `stream`, `typed` to have a `Place` parsed, and further `members` of the request.
"""

import json
from collections.abc import Callable
from functools import cache

import anthropic
import openai
from google import genai
from pydantic import BaseModel

from wire import Json


class Place(BaseModel):
    city: str


PROMPT = "Name a city."
MESSAGES = [{"role": "user", "content": PROMPT}]


def turn(answer: Json, text: str | None, calls: list[Json], finish: str | None) -> Json:
    return {"answer": answer and answer.model_dump(), "text": text or "", "calls": calls, "finish": finish}


def call(call_id: str | None, name: str | None, arguments: Json) -> Json:
    return {"id": call_id, "name": name, "arguments": arguments}


# A new connection pool loads the system's certificates, which takes longer than a job.
OPENAI_POOL = openai.DefaultHttpxClient()
ANTHROPIC_POOL = anthropic.DefaultHttpxClient()


def openai_client(url: str) -> openai.OpenAI:
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, http_client=OPENAI_POOL)


def anthropic_client(url: str) -> anthropic.Anthropic:
    return anthropic.Anthropic(base_url=url, api_key="none", max_retries=0, http_client=ANTHROPIC_POOL)


@cache
def gemini_client(url: str) -> genai.Client:
    return genai.Client(api_key="none", http_options={"base_url": url})


def read_chat(job: Json) -> Json:
    completions = openai_client(job["url"]).chat.completions
    request = {"model": "m", "messages": MESSAGES} | job.get("members", {})
    if job.get("typed"):
        request["response_format"] = Place
    if job.get("stream"):
        with completions.stream(**request) as events:
            choice: Json = events.get_final_completion().choices[0]
    else:
        choice = (completions.parse(**request) if job.get("typed") else completions.create(**request)).choices[0]
    message = choice.message
    calls = [call(c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or []]
    return turn(getattr(message, "parsed", None), message.content, calls, choice.finish_reason)


def read_responses(job: Json) -> Json:
    responses = openai_client(job["url"]).responses
    request = {"model": "m", "input": MESSAGES} | job.get("members", {})
    if job.get("typed"):
        request["text_format"] = Place
    if job.get("stream"):
        with responses.stream(**request) as events:
            response = events.get_final_response()
    else:
        response = responses.parse(**request)
    calls = [call(c.call_id, c.name, json.loads(c.arguments)) for c in response.output if c.type == "function_call"]
    return turn(response.output_parsed, response.output_text, calls, response.status)


def read_anthropic(job: Json) -> Json:
    messages = anthropic_client(job["url"]).messages
    request = {"model": "m", "max_tokens": 99, "messages": MESSAGES} | job.get("members", {})
    if job.get("typed"):
        request["output_format"] = Place
    if job.get("stream"):
        with messages.stream(**request) as events:
            message = events.get_final_message()
    else:
        message = messages.parse(**request)
    text = "".join(block.text for block in message.content if block.type == "text")
    calls = [call(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"]
    return turn(message.parsed_output, text, calls, message.stop_reason)


def read_gemini(job: Json) -> Json:
    config = dict(job.get("members", {}))
    if job.get("typed"):
        config |= {"response_mime_type": "application/json", "response_schema": Place}
    request: Json = {"model": "m", "contents": PROMPT, "config": config}
    models = gemini_client(job["url"]).models
    if job.get("stream"):
        # This SDK joins no stream, so its users do.
        chunks = list(models.generate_content_stream(**request))
        text = "".join(chunk.text or "" for chunk in chunks)
        answer: Json = Place.model_validate_json(text) if job.get("typed") else None
    else:
        chunks = [models.generate_content(**request)]
        text, answer = chunks[0].text or "", chunks[0].parsed
    calls = [call(c.id, c.name, c.args) for chunk in chunks for c in chunk.function_calls or []]
    reasons = [choice.finish_reason for chunk in chunks for choice in chunk.candidates or [] if choice.finish_reason]
    return turn(answer, text, calls, reasons[-1] if reasons else None)


SDKS: dict[str, Callable[[Json], Json]] = {
    "openai-chat": read_chat,
    "openai-responses": read_responses,
    "anthropic": read_anthropic,
    "gemini": read_gemini,
}
