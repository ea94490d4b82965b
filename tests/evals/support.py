"""A scripted upstream, and builders for saved conversations."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest

from givens.evals.log import Conditions, Conversation, Turn
from givens.evals.outcomes import Outcome, score
from givens.evals.scripts import write_script
from givens.evals.settings import Setting, user_messages
from givens.evals.tasks import Task

DATA = Path(os.environ.get("PUBLIC_DATA", "data"))
needs_data = pytest.mark.public_data

JARS = {
    "id": "jars",
    "question": "There are 6 shelves with 7 jars on each. How many jars are there?",
    "shards": ["How many jars are there?", "There are 6 shelves.", "Each holds 7 jars."],
    "answer": 42,
}
CORRECTED = JARS | {
    "shards": [
        "How many jars?",
        {"text": "There are 6 shelves.", "wrong": "There are 9 shelves."},
        "Each holds 7 jars.",
    ]
}
CONDITIONS = Conditions(model="scripted", temperature=0, max_tokens=100, seed=0, replay=False)
RIGHT, WRONG, ASKS = "Answer: 42", "Answer: 5", "How many shelves are there?"


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: Any


Response = tuple[int, Any] | tuple[int, Any, dict[str, str]]


@contextmanager
def serve(respond: Callable[[Request], Response]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = respond(Request(self.path, dict(self.headers), json.loads(raw or "null")))
            content = json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": str(len(content)), **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_: object) -> None:
            """Keeps the access log out of the command's output."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def completion(text: str, prompt_tokens: int = 1) -> dict[str, Any]:
    return {
        "choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 3},
    }


class Upstream:
    """A model that gets lost: it is right only if it sees both facts and no reply of its own."""

    url: str

    def __init__(self) -> None:
        self.calls: list[Request] = []
        self.models = ["scripted"]
        self.fault: Callable[[Request], Response | None] = lambda request: None

    def __call__(self, request: Request) -> Response:
        if request.path == "/v1/models":
            return 200, {"data": [{"id": name} for name in self.models]}
        self.calls.append(request)
        messages = request.body["messages"]
        text = " ".join(message["content"] for message in messages)
        right = "6 shelves" in text and "7 jars" in text and all(message["role"] != "assistant" for message in messages)
        return self.fault(request) or (200, completion(RIGHT if right else WRONG, 10 * len(messages)))


def write_rows(path: Path, *rows: Any) -> Path:
    path.write_text(json.dumps(rows, indent=1), encoding="utf-8")
    return path


def played(setting: str, *replies: str, task: Any = JARS, row: int = 0, order: int = 0, **fields: Any) -> Outcome:
    """A conversation that ends in these replies. Any earlier ones ask a question."""
    made = Task.model_validate(task | {"id": f"task-{row}"})
    script = write_script(made, order, 0)
    said = user_messages(Setting(setting), made, script)
    padded = [ASKS] * (len(said) - len(replies)) + list(replies)
    turns = [Turn(user=user, reply=reply) for user, reply in zip(said, padded, strict=True)]
    common = {"task": made, "row": row, "script": script, "conditions": CONDITIONS, "system": "", "turns": turns}
    return score(Conversation(setting=setting, **common | fields))
