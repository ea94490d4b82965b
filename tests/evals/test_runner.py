from dataclasses import replace

import pytest
from rich.console import Console

from givens.evals.errors import EvalError
from givens.evals.log import Log
from givens.evals.options import Options
from givens.evals.plan import plan
from givens.evals.report.output import Selection, write_reports
from givens.evals.runner import run
from givens.evals.settings import Setting
from tests.evals.support import Proxy


@pytest.fixture
def options(tmp_path, tasks):
    return Options(tmp_path / "out", "scripted", tasks, (Setting.FULL, Setting.SHARDED, Setting.GIVENS), limit=1)


async def play(options, upstream, proxy):
    console = Console(quiet=True)
    await run(options, plan(options, [], print), upstream.url, None, proxy, console)
    return write_reports(options.out, Selection(), console)


async def test_the_analysts_tokens_are_counted_apart(options, upstream):
    result = (await play(options, upstream, Proxy())).settings[Setting.GIVENS]

    figures = {name: estimate.value for name, estimate in result.measures.items()}
    assert (figures["prompt_tokens"], figures["analyst_prompt_tokens"]) == (30, 30)
    assert (figures["gap_closed"], figures["prompt_tokens_vs_sharded"]) == (1, 0.25)
    assert result.decisions == {"restart: new_condition": 3}


async def test_the_proxy_cannot_tell_which_turn_is_last(options, upstream):
    proxy = Proxy()
    await play(options, upstream, proxy)

    first, *_, last = [
        (request.headers | {"Content-Length": ""}, request.body | {"messages": []}) for request in proxy.requests
    ]
    assert first == last
    assert proxy.scripts == [None]


async def test_the_oracle_gets_the_scripts_under_their_session_ids(options, upstream):
    proxy = Proxy()
    summary = await play(replace(options, settings=(Setting.ORACLE,)), upstream, proxy)

    [[script]] = proxy.scripts
    assert {request.headers["X-Session-Id"] for request in proxy.requests} == {script.session_id}
    assert summary.settings[Setting.ORACLE].upper_bound


async def test_the_page_shows_the_ledger_and_the_brief(options, upstream):
    await play(options, upstream, Proxy())
    page = (options.out / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Count the jars", "six shelves", "the last brief"))


async def test_results_of_two_analysts_are_never_mixed(options, upstream):
    await play(options, upstream, Proxy())
    with pytest.raises(EvalError, match="--redo givens"):
        plan(replace(options, proxy={"analyst_style": "questions"}), Log(options.out).read(), print)
