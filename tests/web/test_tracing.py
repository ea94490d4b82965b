"""Spans, as a collector gets them."""

import aiohttp
import pytest
from aiohttp import web

from givens.settings import load_settings
from givens.web.server import scratch_proxy
from tests.support.upstream import ANALYST

otlp = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")

TRACE, PARENT = "ab" * 16, "cd" * 8


@pytest.mark.parametrize(("mode", "service"), [("enforce", ""), ("shadow", "gateway")])
async def test_a_turn_is_a_span_in_the_clients_trace_and_holds_none_of_its_text(upstream, monkeypatch, mode, service):
    monkeypatch.setenv("OTEL_SERVICE_NAME", service)
    exported = []

    async def collect(request):
        exported.append(await request.read())
        return web.Response()

    upstream.routes["/v1/traces"] = collect
    endpoint = upstream.url.removesuffix("/v1")
    settings = load_settings(upstream=upstream.url, analyst_model=ANALYST, otlp_endpoint=endpoint, mode=mode)
    async with scratch_proxy(settings) as url, aiohttp.ClientSession(raise_for_status=True) as http:
        body = {"model": "model", "messages": [{"role": "user", "content": "My password is hunter2."}]}
        headers = {"traceparent": f"00-{TRACE}-{PARENT}-01", "X-Session-Id": "traced"}
        await (await http.post(f"{url}/v1/chat/completions", json=body, headers=headers)).read()

    [raw] = exported
    [spans] = otlp.ExportTraceServiceRequest.FromString(raw).resource_spans
    [span] = spans.scope_spans[0].spans
    resource = {pair.key: pair.value.string_value for pair in spans.resource.attributes}
    assert resource["service.name"] == (service or "givens")
    values = {pair.key: pair.value.string_value or pair.value.int_value for pair in span.attributes}
    assert (span.name, span.trace_id.hex(), span.parent_span_id.hex()) == ("chat model", TRACE, PARENT)
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "model",
        "gen_ai.conversation.id": "traced",
        "gen_ai.usage.input_tokens": 11,
        "gen_ai.usage.output_tokens": 7,
        "givens.mode": mode,
        "givens.action": "pass",
    }
    assert {name: values.get(name) for name in expected} == expected
    assert b"hunter2" not in raw
