"""What others can depend on, as sets of one-line facts. A later version may add facts, and must lose none."""

import io
import json
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from importlib.metadata import entry_points
from unittest.mock import patch

from prometheus_client.parser import text_string_to_metric_families

from givens.settings import load_settings
from tests.support.upstream import turn

SETTINGS = {
    "profiles": {"table": {"prerequisites": [{"name": "day", "question": "Which day?"}]}},
    "allowed_origins": ["https://app.example"],
    "tag_upstream_calls": True,
    "max_body_bytes": 10_000,
    "max_messages": 5,
}

_CHAT = "/v1/chat/completions"
_HI = {"model": "model", "messages": [{"role": "user", "content": "Hi."}]}
_SESSION_HEADERS = (
    "X-Session-Id", "X-LiteLLM-Session-Id", "Helicone-Session-Id", "X-OpenWebUI-Chat-Id", "Thread-Id", "Session-Id",
)  # fmt: skip
_PAGES = ("/", "/sessions", "/sessions/chat", "/sessions/chat/turns/{node}", "/playground", "/docs", "/sign-in")


async def routes(proxy):
    facts = set()
    for path, operations in (await proxy.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            facts |= {f"{route} answers {status}" for status in operation["responses"]}
            facts |= {f"{route} takes {one['in']} {one['name']}" for one in operation.get("parameters", ())}
    await proxy.conversation().say("Hi.")
    [first] = (await proxy.get("/api/sessions/chat/turns"))["turns"]
    for path in _PAGES:
        facts.add(f"GET {path} answers {(await proxy.request('GET', path.format(**first))).status}")
    return facts


async def schemas(proxy):
    found = (await proxy.get("/openapi.json"))["components"]["schemas"]
    return {fact for name, schema in found.items() for fact in _outline(name, schema, found)}


async def headers(proxy):
    facts = set()

    async def ask(label, sent, reading=None, **fields):
        proxy.upstream.turn_readings.extend([reading] if reading else [])
        answer = await proxy.request("POST", _CHAT, _HI | fields, headers=sent)
        marks = {name.lower(): value for name, value in answer.headers.items()}
        facts.add(f"{label} gives {answer.status}")
        facts.update(f"{label} gives {name}: {value}" for name, value in marks.items() if name.startswith("x-givens-"))
        return marks

    for name in _SESSION_HEADERS:
        facts.add(f"{name} names the session: {(await ask(name, {name: name}))['x-session-id'] == name}")
    facts.update(f"the upstream gets {name.lower()}" for name in proxy.upstream.headers[-1] if "givens" in name.lower())
    facts.add(f"session_id names the session: {(await ask('session_id', {}, session_id='s'))['x-session-id'] == 's'}")
    await ask("a failing analyst", {}, "This is no form.")
    await ask("/ledger", {}, messages=[{"role": "user", "content": "/ledger"}])
    table = {"X-Givens-Profile": "table"}
    await ask("X-Givens-Profile", table)
    await ask("X-Givens-Proceed", table | {"X-Givens-Proceed": "true"})
    for mode in ("enforce", "off", "shadow"):
        await ask(f"X-Givens-Mode: {mode}", table | {"X-Givens-Mode": mode})
    exposed = (await ask("Origin", {"Origin": "https://app.example"}))["access-control-expose-headers"]
    facts.update(f"a browser may read {name}" for name in exposed.lower().split(", "))
    ledger = await proxy.request("GET", "/api/sessions/s/ledger")
    version = f'"{ledger.json["version"]}"'
    return facts | {f"ETag is the ledger's version: {ledger.headers['etag'] == version}"}


async def errors(proxy):
    await proxy.request("PUT", "/api/sessions/empty", {})
    items, item = "/api/sessions/empty/items", {"status": "confirmed", "text": "No meat."}
    chained = {"model": "model", "input": "Hi.", "previous_response_id": await _erased_response(proxy)}
    data = _HI | {"response_format": {"type": "json_object"}}
    cases = {
        "an unknown session": ("GET", "/api/sessions/nobody", None, {}),
        "an unknown method": ("POST", "/api/stats", None, {}),
        "a task with nothing said": ("GET", "/api/sessions/empty/task?answer=1", None, {}),
        "an unknown status": ("POST", items, item | {"status": "odd"}, {}),
        "a stale If-Match": ("POST", items, item, {"If-Match": "99"}),
        "an unknown mode": ("POST", _CHAT, _HI, {"X-Givens-Mode": "odd"}),
        "an unknown profile": ("POST", _CHAT, _HI, {"X-Givens-Profile": "odd"}),
        "an unknown access key": ("POST", _CHAT, _HI, {"X-Givens-Key": "givens-odd"}),
        "a template for an id": ("POST", _CHAT, _HI, {"X-Session-Id": "{{id}}"}),
        "another site": ("POST", _CHAT, _HI, {"Origin": "https://other.example"}),
        "no body": ("POST", _CHAT, None, {}),
        "no messages": ("POST", _CHAT, {"model": "model"}, {}),
        "no messages for Anthropic": ("POST", "/v1/messages", {"model": "model", "max_tokens": 9}, {}),
        "too many messages": ("POST", _CHAT, _HI | {"messages": _HI["messages"] * 6}, {}),
        "too large a body": ("POST", _CHAT, _HI | {"user": "x" * 10_000}, {}),
        "too deep a body": ("POST", _CHAT, json.loads("[" * 150 + "]" * 150), {}),
        "a prerequisite and no prose": ("POST", _CHAT, data, {"X-Givens-Profile": "table"}),
        "an erased response": ("POST", "/v1/responses", chained, {}),
    }
    facts = set()
    for case, (method, path, body, sent) in cases.items():
        answer = await proxy.request(method, path, body, headers=sent)
        error = answer.json.get("error") or {}
        facts.add(f"{case} gives {answer.status} {error.get('type')} {error.get('code')}")
    return facts


async def metrics(proxy):
    await proxy.conversation().say("Hi.")
    facts = set()
    for family in text_string_to_metric_families((await proxy.request("GET", "/metrics")).body.decode()):
        if not family.name.endswith("_created"):
            facts.add(f"{family.name} is a {family.type}")
            for sample in family.samples:
                facts |= {sample.name, *(f"{sample.name} {name}={value}" for name, value in sample.labels.items())}
    return facts


def flags(*command):
    """Read from `--help`, through the installed command's entry point."""
    [script] = entry_points(group="console_scripts", name="givens")
    name, shown = " ".join(("givens", *command)), io.StringIO()
    arguments = patch.object(sys, "argv", ["givens", *command, "--help"])
    with arguments, patch.dict(os.environ, COLUMNS="200"), redirect_stdout(shown), suppress(SystemExit):
        script.load()()
    options, _, commands = _plain(shown.getvalue()).partition("─ Commands ─")
    facts = {name, *(f"{name} {flag}" for flag in re.findall(r"^│[ *]{1,4}(--[\w-]+)", options, re.MULTILINE))}
    return facts.union(*(flags(*command, inner) for inner in re.findall(r"^│ ([\w-]+)", commands, re.MULTILINE)))


def settings():
    """Names and choices. Defaults count too, except a policy's, which tune decisions."""
    defaults = load_settings()
    schema = defaults.model_json_schema()
    facts = {fact for name, field in schema["properties"].items() for fact in _outline(name, field, schema["$defs"], 9)}
    for name, value in defaults.model_dump(mode="json", exclude={"policy"}).items():
        facts.add(f"{name} defaults to {json.dumps(value)}")
        if type(value) is int:
            with patch.dict(os.environ, {f"GIVENS_{name.upper()}": str(value + 1)}):
                facts.add(f"GIVENS_{name.upper()} is read: {getattr(load_settings(), name) == value + 1}")
    with patch.dict(os.environ, GIVENS_POLICY__GATE="off"):
        return facts | {f"GIVENS_POLICY__GATE is read: {load_settings().policy.gate == 'off'}"}


def modules():
    [script] = entry_points(group="console_scripts", name="givens")
    local = import_module("givens.llm.local")
    facts = {f"the command is {script.value}", f"{script.value} can be called: {callable(script.load())}"}
    facts |= {f"givens.llm.local.{name}" for name in local.__all__ if hasattr(local, name)}
    run = subprocess.run([sys.executable, "-m", "givens.evals.agreement", "--help"], capture_output=True)
    usage = next((line for line in _plain(run.stdout.decode(errors="replace")).splitlines() if "Usage" in line), "")
    return facts | {f"python -m givens.evals.agreement takes {re.findall('tasks|recordings', usage.lower())}"}


async def _erased_response(proxy):
    """The id of a block, which only the proxy ever knew."""
    proxy.upstream.turn_readings.append(turn("goal", missing=["Where?"]))
    block = await proxy.request("POST", "/v1/responses", {"model": "model", "input": "Plan a trip."})
    await proxy.request("DELETE", f"/api/sessions/{block.headers['x-session-id']}")
    return block.json["id"]


def _plain(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def _outline(name, schema, definitions, depth=0):
    """A JSON schema's fields and choices. References to other objects are followed `depth` levels deep."""
    yield name
    if "$ref" in schema:
        target = definitions[schema["$ref"].rpartition("/")[2]]
        if depth or "properties" not in target:
            yield from _outline(name, target, definitions, max(depth - 1, 0))
    yield from (f"{name} = {choice}" for choice in schema.get("enum", [schema["const"]] if "const" in schema else ()))
    for field, inner in schema.get("properties", {}).items():
        yield from _outline(f"{name}.{field}", inner, definitions, depth)
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from _outline(name, inner, definitions, depth)


SERVED = {probe.__name__: probe for probe in (routes, schemas, headers, errors, metrics)}
"""Each takes a new proxy with `SETTINGS`."""
INSTALLED = {probe.__name__: probe for probe in (flags, settings, modules)}
