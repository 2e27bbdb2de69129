"""The share of a real model's extractions that fit their schema, and the share that are also true.

Usage: extract.py openai|ollama BASE_URL COUNT prompt|schema

The prompt always describes the object. With `schema`, the request carries its JSON Schema too.
"""

import random
import sys
from collections import Counter

import ollama
import openai
from pydantic import BaseModel, ValidationError

NAMES = ["Ada", "Bruno", "Chen", "Dalia", "Emeka", "Freya", "Goran", "Hana"]
CITIES = ["Lisbon", "Oslo", "Nairobi", "Kyoto", "Lima", "Toronto"]
SENTENCES = [
    "{name} is {age} years old and lives in {city}.",
    "After moving to {city}, {name} turned {age}.",
    "Our guest {name} ({age}) comes from {city}.",
]
ASKS = [
    'Extract a JSON object with "name", "age" (an integer) and "city" from this text.\n\n{}',
    '{}\n\nGive the name, age and city as JSON, with the keys "name", "age" and "city".',
]
MOST_TOKENS = 80


class Person(BaseModel):
    name: str
    age: int
    city: str


def ask_openai(url: str, prompt: str, seed: int, has_schema: bool) -> str:
    completion = openai.OpenAI(base_url=url, api_key="none", max_retries=0).chat.completions.create(
        model="smollm2",
        messages=[{"role": "user", "content": prompt}],
        seed=seed,
        max_tokens=MOST_TOKENS,
        response_format=(
            {"type": "json_schema", "json_schema": {"name": "Person", "schema": Person.model_json_schema()}}
            if has_schema
            else openai.omit
        ),
    )
    return completion.choices[0].message.content or ""


def ask_ollama(url: str, prompt: str, seed: int, has_schema: bool) -> str:
    events = ollama.Client(host=url).chat(
        "smollm2",
        [{"role": "user", "content": prompt}],
        stream=True,
        format=Person.model_json_schema() if has_schema else None,
        # Ollama's default penalty on repeats keeps a small model from copying the facts.
        options={"seed": seed, "num_predict": MOST_TOKENS, "num_thread": 1, "repeat_penalty": 1.0},
    )
    return "".join(event.message.content or "" for event in events)


def main(client: str, url: str, count: int, has_schema: bool) -> None:
    ask = {"openai": ask_openai, "ollama": ask_ollama}[client]
    outcomes: Counter[str] = Counter()
    for seed in range(count):
        dice = random.Random(seed)
        truth = Person(name=dice.choice(NAMES), age=dice.randrange(18, 90), city=dice.choice(CITIES))
        prompt = dice.choice(ASKS).format(dice.choice(SENTENCES).format_map(truth.model_dump()))
        try:
            person = Person.model_validate_json(ask(url, prompt, seed, has_schema))
        except ValidationError:
            outcomes["unusable"] += 1
        except (openai.APIStatusError, ollama.ResponseError) as error:
            # Any other status is a fault of the setup, and not of the model.
            if error.status_code != 502:
                raise
            outcomes["refused"] += 1
        else:
            outcomes["true" if person == truth else "untrue"] += 1
    usable = outcomes["true"] + outcomes["untrue"]
    print(f"{usable} of {count} usable ({usable / count:.0%}): {dict(outcomes)}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), {"prompt": False, "schema": True}[sys.argv[4]])
