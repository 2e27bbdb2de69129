"""The manual's recipe: LiteLLM falls back to another provider when the sidecar releases nothing."""

import os

import pytest

from frameworks import PROMPT, Person
from servers import Upstream, running_sidecar, running_upstream
from wire import Json, Reply

# It would fetch its list of prices on import.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

from litellm.router import Router

OPENAI_MODEL = "openai/gpt-4o-mini"
ANTHROPIC_MODEL = "anthropic/claude-haiku-4-5"


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_with_no_value_falls_back_to_another_dialect(binary: str, upstream: Upstream, stream: bool) -> None:
    upstream.says(Reply("Ada is 36."))
    with running_upstream() as second:
        second.says(Reply("```json\n{'name': 'Ada', 'age': '36'}\n```"))
        settings = f"""
            reasks = 0
            keep_alive = "off"
            upstream = [
                {{url = "{upstream.url}/v1", dialect = "openai-chat"}},
                {{url = "{second.url}/v1", dialect = "anthropic", forward_client_key = true}},
            ]"""
        with running_sidecar(binary, settings) as url:
            first = {"model": OPENAI_MODEL, "api_base": f"{url}/v1", "api_key": "first"}
            last = {"model": ANTHROPIC_MODEL, "api_base": url, "api_key": "last"}
            router = Router(
                model_list=[{"model_name": "a", "litellm_params": first}, {"model_name": "b", "litellm_params": last}],
                fallbacks=[{"a": ["b"]}],
                num_retries=0,
            )
            messages = [{"role": "user", "content": PROMPT}]
            response: Json = router.completion(model="a", messages=messages, response_format=Person, stream=stream)
            parts = [chunk.choices[0].delta for chunk in response] if stream else [response.choices[0].message]

    assert "".join(part.content or "" for part in parts) == '{"name": "Ada", "age": 36}'
    assert (len(upstream.requests), len(second.requests)) == (1, 1)
