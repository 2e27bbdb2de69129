"""LangChain, instructor and pydantic-ai with their default settings, each asking for a `Person`.

A job sets the `api`, which is `chat` or `responses`, and may set `stream` and `headers`.
"""

import asyncio
from collections.abc import Callable
from functools import cache, partial

import instructor
import openai
from langchain_openai import ChatOpenAI
from pydantic import BaseModel, SecretStr
from pydantic_ai import Agent, NativeOutput, PromptedOutput, ToolOutput
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from wire import Json

OnPartial = Callable[[Json], None]

PROMPT = "Ada is 36. Give that as JSON."


class Person(BaseModel):
    name: str
    age: int


class Team(BaseModel):
    people: list[Person]


@cache
def retrying_client(url: str) -> openai.OpenAI:
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none")


def with_langchain(method: Json, job: Json, on_partial: OnPartial) -> Json:
    model = ChatOpenAI(
        model="m",
        base_url=job["url"] + "/v1",
        api_key=SecretStr("none"),
        use_responses_api=job["api"] == "responses",
        streaming=job["stream"],
    )
    person: Json = model.with_structured_output(Person, method=method).invoke(PROMPT)
    return person.model_dump()


def with_instructor(mode: instructor.Mode, job: Json, on_partial: OnPartial) -> Json:
    if job["api"] == "responses":
        mode = instructor.Mode.RESPONSES_TOOLS
    client = instructor.from_openai(retrying_client(job["url"]), mode=mode)
    return client.create(model="m", response_model=Person, messages=[{"role": "user", "content": PROMPT}]).model_dump()


def with_instructor_partial(job: Json, on_partial: OnPartial) -> Json:
    client = instructor.from_openai(retrying_client(job["url"]), mode=instructor.Mode.JSON_SCHEMA)
    messages: Json = [{"role": "user", "content": PROMPT}]
    last = None
    for team in client.create_partial(model="m", response_model=Team, messages=messages, extra_headers=job["headers"]):
        last = team.model_dump()
        on_partial(last)
    return last


def with_pydantic_ai(output: Json, job: Json, on_partial: OnPartial) -> Json:
    async def run() -> Json:
        async with openai.AsyncOpenAI(base_url=job["url"] + "/v1", api_key="none") as client:
            model = OpenAIResponsesModel if job["api"] == "responses" else OpenAIChatModel
            agent = Agent(model("m", provider=OpenAIProvider(openai_client=client)), output_type=output(Person))
            if not job["stream"]:
                return (await agent.run(PROMPT)).output
            async with agent.run_stream(PROMPT) as result:
                return await result.get_output()

    return asyncio.run(run()).model_dump()


FRAMEWORKS: dict[str, Callable[[Json, OnPartial], Json]] = {
    "langchain-structured": partial(with_langchain, "json_schema"),
    "langchain-json": partial(with_langchain, "json_mode"),
    "langchain-tool": partial(with_langchain, "function_calling"),
    "instructor-structured": partial(with_instructor, instructor.Mode.JSON_SCHEMA),
    "instructor-json": partial(with_instructor, instructor.Mode.JSON),
    "instructor-tool": partial(with_instructor, instructor.Mode.TOOLS),
    "instructor-partial": with_instructor_partial,
    "pydantic-ai-structured": partial(with_pydantic_ai, NativeOutput),
    "pydantic-ai-json": partial(with_pydantic_ai, PromptedOutput),
    "pydantic-ai-tool": partial(with_pydantic_ai, ToolOutput),
}
