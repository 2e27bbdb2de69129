"""The share of usable replies from a real model server, without and with the sidecar.

Usage: share.py DIRECT_BASE_URL SIDECAR_BASE_URL COUNT
"""

import itertools
import json
import sys
import urllib.error
import urllib.request
from collections import Counter

THINGS = ["a library book", "a weather report", "the city of Lisbon", "a hotel booking", "a to-do item", "a film"]
ASKS = ["Give me a short JSON object for {}.", "Describe {} as a JSON object with three keys.", "Write JSON for {}."]


def ask(base_url: str, request: dict[str, object]) -> tuple[bool, str]:
    """Whether the reply parses as an object or an array, and the sidecar's trail."""
    post = urllib.request.Request(f"{base_url}/chat/completions", json.dumps(request).encode())
    try:
        with urllib.request.urlopen(post, timeout=600) as response:
            events = [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]
    except urllib.error.HTTPError as error:
        return False, error.headers["x-jsonheal-trail"]
    text = "".join(choice["delta"].get("content") or "" for event in events for choice in event["choices"])
    try:
        return isinstance(json.loads(text), dict | list), response.headers["x-jsonheal-trail"]
    except ValueError:
        return False, response.headers["x-jsonheal-trail"]


def main(direct: str, sidecar: str, count: int) -> None:
    usable: Counter[str] = Counter()
    trails: Counter[str] = Counter()
    for seed, (thing, prompt) in zip(range(count), itertools.cycle(itertools.product(THINGS, ASKS))):
        messages = [{"role": "user", "content": prompt.format(thing)}]
        request: dict[str, object] = {"messages": messages, "stream": True, "seed": seed, "max_tokens": 250}
        usable["without"] += ask(direct, request)[0]
        is_usable, trail = ask(sidecar, request | {"response_format": {"type": "json_object"}})
        usable["with"] += is_usable
        trails[trail] += 1
    print(f"Of {count} replies, {usable['without']} are usable without jsonheal and {usable['with']} with it.")
    for trail, times in trails.most_common():
        print(times, trail)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
