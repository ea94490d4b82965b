"""The OpenAPI document is true, and nothing that Schemathesis makes of it breaks the server."""

import asyncio
import sys
from pathlib import Path

import pytest
from jsonschema_rs import validator_for

from tests.support.traffic import blocked


async def test_every_rest_call_has_an_example_that_fits_its_shape(proxy):
    document = await proxy.get("/openapi.json")
    for path, methods in document["paths"].items():
        for call in methods.values() if path.startswith("/api/") else ():
            success = next(iter(call["responses"].values()))
            if shape := success.get("content", {}).get("application/json", {}).get("schema"):
                shape = shape.get("items", shape)
                [example] = document["components"]["schemas"][shape["$ref"].rpartition("/")[2]]["examples"]
                validator_for(shape | {"components": document["components"]}).validate(example)


CONFIG = """
[[operations]]
include-path-regex = "/api/sessions/.+/"
parameters = {{ session_id = "trip", seconds = 0 }}

[[operations]]
include-method = "PATCH"
parameters = {{ session_id = "trip", item_id = "{item}" }}
"""


@pytest.mark.postgres
async def test_schemathesis_finds_no_server_error(start_proxy, postgres, tmp_path):
    """On Postgres, which is the stricter about NUL and large numbers."""
    proxy = await start_proxy(database=await postgres.new_database(), database_timeout=60)
    await proxy.request("PUT", "/api/sessions/trip", {})
    chat = await blocked(proxy, "trip")
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(item=(await chat.ledger())["unconfirmed"][0]["id"]))
    options = (
        "--include-path-regex ^/api/ --exclude-operation-id-regex ^erase_session --phases examples,fuzzing "
        "--checks not_a_server_error,response_schema_conformance --max-examples 8 --seed 1 --workers 1 --no-color "
        "--request-timeout 60 --suppress-health-check all"
    )
    command = (Path(sys.executable).with_name("schemathesis"), "run", f"{proxy.url}/openapi.json", *options.split())
    process = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stdout=asyncio.subprocess.PIPE)
    output = (await process.communicate())[0].decode()
    print(output)
    assert process.returncode == 0
    log = (await proxy.get(f"{chat.path}/events"))["events"]
    assert {"inserted", "edited"} <= {event["type"] for event in log}, "its edits must have reached the session"
