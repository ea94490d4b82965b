"""Metrics: their labels, their sum over workers, and the files under deploy/ in a real Prometheus."""

import asyncio
import json
import re
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import psutil
import pytest
import yaml
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from tests.support.command import GIVENS, environment
from tests.support.databases import free_port
from tests.support.traffic import SETTINGS, TRUE_COUNTS, eventually, play
from tests.support.upstream import ANALYST, turn

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS = DEPLOY / "prometheus/alerts.yml"


async def scrape(http, url, name, label):
    async with http.get(f"{url}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    return {m.labels[label]: m.value for family in families for m in family.samples if m.name == name and m.value}


@asynccontextmanager
async def running(*command, **options):
    process = await asyncio.create_subprocess_exec(*map(str, command), **options)
    try:
        yield process
    finally:
        process.terminate()
        await process.wait()


async def ready(http, url):
    async def answers():
        with suppress(aiohttp.ClientConnectionError):
            async with http.get(url) as response:
                return response.ok

    await eventually(answers, 120)


async def test_clients_cannot_add_labels_without_bound(start_proxy, upstream, monkeypatch):
    monkeypatch.setattr("givens.web.metrics._MODELS", 2)
    proxy = await start_proxy()

    async def unknown_model(request, body):
        return web.json_response({"error": {"message": "No such model."}}, status=404)

    upstream.replies.append(unknown_model)
    for model in ("mistyped", 'a"\n{b}', "second", "third", "fourth"):
        await proxy.request(
            "POST", "/v1/chat/completions", {"model": model, "messages": [{"role": "user", "content": "Hi"}]}
        )
    for path in ("one", "two"):
        await proxy.request("GET", f"/v1/{path}")

    assert await scrape(proxy.http, proxy.url, "givens_turns_total", "model") == {'a"\n{b}': 1, "second": 1, "other": 3}
    assert set(await scrape(proxy.http, proxy.url, "givens_requests_total", "route")) == {
        "/v1/chat/completions",
        "other",
    }


async def test_each_worker_reports_the_sum_of_all(upstream, tmp_path):
    port = free_port()
    url, options = f"http://127.0.0.1:{port}", ("--upstream", upstream.url, "--analyst-model", ANALYST)
    async with (
        running(*GIVENS, "serve", "--port", port, "--workers", 2, *options, cwd=tmp_path, env=environment()) as server,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http,
    ):
        await ready(http, f"{url}/readyz")
        workers = [
            child for child in psutil.Process(server.pid).children() if "spawn_main" in " ".join(child.cmdline())
        ]
        assert len(workers) == 2
        for blocks, resting in enumerate(workers, 1):
            resting.suspend()
            try:
                upstream.turn_readings.append(turn("goal", missing=["Which one?"]))
                body = {"model": "model", "messages": [{"role": "user", "content": f"Fix bug {blocks}."}]}
                async with http.post(f"{url}/v1/chat/completions", json=body) as response:
                    assert response.headers["x-givens-action"] == "block"
                assert await scrape(http, url, "givens_gate_blocks_total", "profile") == {"": blocks}
            finally:
                with suppress(psutil.NoSuchProcess):
                    resting.resume()


@pytest.mark.prometheus
@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")
async def test_prometheus_scrapes_the_proxy_and_has_data_for_every_panel_and_alert(start_proxy, tmp_path):
    proxy, address = await start_proxy(**SETTINGS), f"127.0.0.1:{free_port()}"
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"] = [{"targets": [proxy.url.removeprefix("http://")]}]
    (tmp_path / "prometheus.yml").write_text(yaml.dump(config))
    shutil.copy(ALERTS, tmp_path)

    async def api(path, **params):
        async with proxy.http.get(f"http://{address}/api/v1/{path}", params=params) as response:
            answer = await response.json()
        assert answer["status"] == "success", answer
        return answer["data"]

    async def query(text):
        return (await api("query", query=re.sub(r"\$__\w+", "5m", text)))["result"]

    options = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}")
    async with running("prometheus", *options, cwd=tmp_path):
        await play(proxy)
        await ready(proxy.http, f"http://{address}/-/ready")
        await eventually(lambda: query("count_over_time(givens_degraded_turns_total[5m]) > 2"), 60)
        await eventually(lambda: query(f"sum(givens_turns_total) == {TRUE_COUNTS['turns']}"))

        panels = json.loads((DEPLOY / "grafana/dashboards/givens.json").read_text())["panels"]
        for target in (target for panel in panels for target in panel["targets"]):
            assert await query(target["expr"]), target["expr"]
        [group], names = (await api("rules"))["groups"], await api("label/__name__/values")
        for rule in group["rules"]:
            await query(rule["query"])
            assert rule["health"] == "ok"
            assert set(re.findall(r"givens_\w+", rule["query"])) <= set(names)


TROUBLE = {
    "GivensDown": {'up{job="givens"}': 0},
    "GivensFailing": {'givens_requests_total{route="/v1/messages",status="5xx"}': 10},
    "GivensStoreFailing": {'givens_degraded_responses_total{cause="store"}': 1},
    "GivensAnalystFailing": {'givens_degraded_responses_total{cause="analyst_timeout"}': 10},
    "GivensGateNags": {"givens_gate_blocks_total": 40},
    "GivensSlow": {'givens_added_latency_seconds_bucket{le="5.0"}': 90},
}
HEALTHY = {
    'up{job="givens"}': 1,
    'givens_requests_total{route="/v1/messages",status="2xx"}': 100,
    'givens_requests_total{route="/v1/messages",status="5xx"}': 1,
    'givens_degraded_responses_total{cause="store"}': 0,
    'givens_degraded_responses_total{cause="analyst_timeout"}': 1,
    'givens_turns_total{mode="enforce"}': 100,
    "givens_gate_blocks_total": 10,
    'givens_added_latency_seconds_bucket{le="5.0"}': 99,
    'givens_added_latency_seconds_bucket{le="10.0"}': 100,
    'givens_added_latency_seconds_bucket{le="+Inf"}': 100,
}


@pytest.mark.prometheus
@pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus")
def test_each_alert_fires_on_its_own_trouble_and_none_on_health(tmp_path):
    def case(per_minute, alert=None):
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": f"{n}+{n}x60"} for name, n in per_minute.items()],
            "promql_expr_test": [
                {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "1h", "exp_samples": firing}
            ],
        }

    assert {rule["alert"] for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]} == set(TROUBLE)
    cases = [case(HEALTHY), *(case(HEALTHY | series, alert) for alert, series in TROUBLE.items())]
    cases += [
        case(HEALTHY | {'givens_analyst_late_failures_total{cause="analyst_timeout"}': 10}, "GivensAnalystFailing"),
        case(HEALTHY | {'givens_degraded_responses_total{cause="analyst_budget"}': 50}),
    ]
    (tmp_path / "cases.yml").write_text(yaml.dump({"rule_files": [str(ALERTS)], "tests": cases}))
    result = subprocess.run(["promtool", "test", "rules", tmp_path / "cases.yml"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
