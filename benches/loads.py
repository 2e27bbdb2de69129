"""`jsonheal.loads` beside `json_repair.loads` and `json.loads`, on real replies. It needs an optimised wheel.

Usage: loads.py ../shared/field/replies.jsonl.gz
"""

import gzip
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import json_repair

import jsonheal

Loads = Callable[[str], Any]

ROUNDS = 7
ABOUT_4_KB = range(3 << 10, 5 << 10)


heal: Loads = partial(jsonheal.loads, finish="stop")
# The rival's quickest form for text that is known not to be JSON.
repair_at_once: Loads = partial(json_repair.loads, skip_json_loads=True)


def succeeds(loads: Loads, text: str) -> bool:
    try:
        loads(text)
    except ValueError:
        return False
    return True


def seconds(loads: Loads, texts: list[str]) -> float:
    # A `str` keeps its UTF-8 once that is asked for, so each round gets new ones, as a program would.
    texts = [text.encode().decode() for text in texts]
    start = time.process_time()
    for text in texts:
        try:
            loads(text)
        except jsonheal.Rejection:
            pass
    return time.process_time() - start


def compare(title: str, texts: list[str], rivals: dict[str, Loads], rounds: int = ROUNDS) -> None:
    """Prints the median ratio of rounds in which the contenders take turns."""
    size = statistics.mean(len(text.encode()) for text in texts)
    for name, rival in rivals.items():
        pairs = [(seconds(heal, texts), seconds(rival, texts)) for _ in range(rounds)]
        ratio = statistics.median(theirs / ours for ours, theirs in pairs)
        micros = statistics.median(ours for ours, _ in pairs) / len(texts) * 1e6
        print(f"| {title} | {len(texts):,} | {size:,.0f} | {micros:.1f} µs | `{name}` | {ratio:.2f}× |")


def records(replies: list[str]) -> list[str]:
    """Documents of many small values, which cost most to build: the replies' sentences as rows."""
    sentences = [sentence[:40] for reply in replies for sentence in reply.split(". ")]
    rows = [{"id": n, "text": text, "score": n / 8, "kept": n % 2 == 0} for n, text in enumerate(sentences)]
    texts = [json.dumps(rows[start : start + 42]) for start in range(0, len(rows), 42)]
    return [text for text in texts if len(text) in ABOUT_4_KB and succeeds(heal, text)]


def main(path: str) -> None:
    with gzip.open(path) as lines:
        replies = [json.loads(line)["input"] for line in lines]
    broken = [reply for reply in replies if not succeeds(json.loads, reply)]
    healed = [jsonheal.heal(reply, finish="stop").text for reply in replies if succeeds(heal, reply)]
    repairers: dict[str, Loads] = {"json_repair.loads": json_repair.loads, "skip_json_loads=True": repair_at_once}
    parser: dict[str, Loads] = {"json.loads": json.loads}

    print("| Replies | Count | Mean bytes | `jsonheal.loads` | Beside | As fast |\n|---|--:|--:|--:|---|--:|")
    compare("Not JSON as they stand", broken, repairers, rounds=5)
    compare("Those that are released", [reply for reply in broken if succeeds(heal, reply)], repairers, rounds=5)
    compare("Valid, any size", healed, parser)
    compare("Valid, 3 to 5 KB", [text for text in healed if len(text.encode()) in ABOUT_4_KB], parser, rounds=51)
    compare("Valid rows, 3 to 5 KB", records(healed), parser)


if __name__ == "__main__":
    main(sys.argv[1])
