"""What a client sees of a governor, and of a reply whose worker fails."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from serving import Server


def workers(server: Server) -> list[int]:
    """The process in each place, or 0."""
    text = server.ask("/metrics").body.decode()
    return [int(number) for number in re.findall(r"^longwave_worker_pid\S+ (\d+)$", text, re.MULTILINE)]


def events(server: Server, path: str, body: dict[str, Any]) -> Iterator[Any]:
    """Those of a streamed response, as they come."""
    with contextlib.closing(server.send(path, body | {"stream": True})) as connection:
        response = connection.getresponse()
        assert response.status == 200, response.read()
        for line in response:
            if line.startswith(b"data: "):
                yield "[DONE]" if line.startswith(b"data: [DONE]") else json.loads(line[len("data: ") :])


def reply(
    server: Server, path: str, body: dict[str, Any], at: int = -1, mishap: Callable[[], object] = tuple
) -> list[Any]:
    """The choices of each event, with a mishap after so many."""
    heard = []
    for event in events(server, path, body):
        heard.append(event)
        if len(heard) == at:
            mishap()
    assert heard.pop() == "[DONE]", "the reply did not end well"
    assert len({(event["id"], event["created"]) for event in heard}) == 1
    return [event["choices"] for event in heard]
