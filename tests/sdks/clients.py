"""Runs a job with a real client: a Python one in this process, and a Node one in `clients.ts`.

A job names its `client` and has a `url`. Its result is what that client's function returns, or an `error`. As a script,
this does what `clients.ts` does: it reads a job from each line of standard input, and writes a line with its result.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sdks import SDKS
from wire import Json

OnPartial = Callable[[Json], None]


def run_in_python(job: Json, on_partial: OnPartial) -> Json:
    try:
        if job["client"] in SDKS:
            return SDKS[job["client"]](job)
        # These take seconds to import.
        from frameworks import FRAMEWORKS

        return {"answer": FRAMEWORKS[job["client"]](job, on_partial)}
    except Exception as error:  # noqa: BLE001 - whatever a client raises is the result
        return {"error": repr(error)}


@dataclass(frozen=True)
class Clients:
    to_node: IO[str]
    from_node: IO[str]

    def run(self, language: str, client: str, url: str, on_partial: OnPartial = lambda _: None, **job: Json) -> Json:
        job |= {"client": client, "url": url}
        if language == "python":
            return run_in_python(job, on_partial)
        print(json.dumps(job), file=self.to_node, flush=True)
        while "partial" in (line := json.loads(self.from_node.readline())):
            on_partial(line["partial"])
        return line


@contextmanager
def running_clients() -> Iterator[Clients]:
    command = ["node", "clients.ts"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdin=pipe, stdout=pipe, text=True) as node:
        assert node.stdin and node.stdout
        yield Clients(node.stdin, node.stdout)


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(run_in_python(json.loads(line), lambda _: None)))
