"""In live release, clients that show partial objects get them while the model writes."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pytest

from clients import Clients
from servers import Request, Response, Upstream
from wire import Json, Reply

pytestmark = pytest.mark.parametrize(
    ("language", "client", "api"),
    [
        ("node", "vercel-partial", "chat"),
        ("node", "vercel-partial", "responses"),
        ("python", "instructor-partial", "chat"),
    ],
)

LIVE = {"x-jsonheal-release": "live"}
PEOPLE = [{"name": name, "age": age} for age, name in enumerate(["Ada", "Jo", "Kim", "Xi", "Yan", "Zoe"], 30)]
REPLY = "```python\n" + repr({"people": PEOPLE}) + "\n```"
PATIENCE_SECONDS = 10


class PacedModel:
    """Stops at each person's name until the client has shown the person before, so no test needs to measure time."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.shown = [threading.Event() for _ in PEOPLE]
        self.shown_in_time: list[Json] = []

    def respond(self, request: Request) -> Response:
        response = request.respond(self.reply)
        return replace(response, chunks=self.pace(response.chunks))

    def pace(self, events: Iterable[str]) -> Iterator[str]:
        # No event has one of these capitals outside the text.
        initials = [str(person["name"])[0] for person in PEOPLE[1:]]
        position = 0
        for event in events:
            yield event
            if position < len(initials) and initials[position] in event:
                if self.shown[position].wait(PATIENCE_SECONDS):
                    self.shown_in_time.append(PEOPLE[position])
                    position += 1
                else:
                    position = len(initials)

    def on_partial(self, team: Json) -> None:
        for person in team.get("people") or []:
            if person in PEOPLE:
                self.shown[PEOPLE.index(person)].set()


def test_a_fenced_python_dict_gives_partial_objects_throughout(
    clients: Clients, upstream: Upstream, sidecar: str, language: str, client: str, api: str
) -> None:
    model = PacedModel(Reply(REPLY))
    upstream.follows(model.respond)
    result = clients.run(language, client, sidecar, model.on_partial, api=api, headers=LIVE)
    assert result == {"answer": {"people": PEOPLE}}
    assert model.shown_in_time == PEOPLE[:-1]


def test_a_cut_off_raises_after_its_partial_objects(
    clients: Clients, upstream: Upstream, sidecar: str, language: str, client: str, api: str
) -> None:
    # Cut between two elements, where a client that closes the text itself would see a whole value.
    model = PacedModel(Reply(REPLY[: REPLY.index("{'name': 'Xi'")], finish="length"))
    upstream.follows(model.respond)
    result = clients.run(language, client, sidecar, model.on_partial, api=api, headers=LIVE)
    assert "cut-off" in result.get("error", ""), result
    assert model.shown_in_time == PEOPLE[:2]
    assert len(upstream.requests) == 1
