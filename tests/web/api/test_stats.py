"""After a scripted run, every report tells the true counts."""

import html
import re
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from tests.support.traffic import PEOPLE, SETTINGS, TRUE_COUNTS, blocked, play
from tests.support.upstream import turn


async def text(proxy, path):
    answer = await proxy.request("GET", path)
    assert answer.status == 200, path
    return answer.body.decode()


async def test_the_dashboard_the_stats_and_the_metrics_agree_with_the_truth(start_proxy, database_url):
    proxy = await start_proxy(database=database_url, **SETTINGS)
    await play(proxy)

    stats = await proxy.get("/api/stats")
    assert {name: stats[name] for name in TRUE_COUNTS} == TRUE_COUNTS
    assert [(row["name"], row["turns"]) for row in stats["by_model"]] == [("model", 10), ("large", 2)]
    assert [(row["name"], row["blocks"]) for row in stats["by_profile"]] == [(None, 2), ("refunds", 1)]
    assert [(row["text"], row["count"]) for row in stats["questions"]] == [
        (PEOPLE, 2),
        ("What is the order number?", 1),
    ]
    [sample] = (await proxy.get("/api/stats/samples"))["samples"]
    assert (sample["answer"], sample["shadow_answer"]) == ("You still need 4 litres.", "Two coats take 8 litres.")

    overview = await text(proxy, "/")
    shown = dict(re.findall(r'data-figure="(\w+)">([^<]*)', overview))
    expected = {name: count for name, count in TRUE_COUNTS.items() if isinstance(count, int)}
    expected |= TRUE_COUNTS["block_endings"] | {"restart_conflict": 2, "restart_gate_opened": 2}
    del expected["sessions"], expected["recaps"]
    assert {name: int(shown[name]) for name in expected} == expected
    assert "Two coats take 8 litres." in overview

    totals = Counter()
    for family in text_string_to_metric_families(await text(proxy, "/metrics")):
        for metric in family.samples:
            totals[metric.name, metric.labels.get("kind") or metric.labels.get("action")] += metric.value
    names = {"turns": "turns", "blocks": "gate_blocks", "restarts": "restarts", "recaps": "recaps"}
    for name, metric in (
        names | {"degraded": "degraded_turns", "assumptions_withdrawn": "assumptions_withdrawn"}
    ).items():
        assert totals[f"givens_{metric}_total", None] == TRUE_COUNTS[name]
    assert totals["givens_shadow_decisions_total", "restart"] == 1
    for kind in ("received", "sent", "analyst"):
        assert totals["givens_tokens_total", kind] == stats["tokens"][kind] > 0

    for query, sessions in {
        "mode=enforce&action=block": "trip waiting waived",
        "mode=shadow&action=restart": "shadowed",
        "action=restart&reason=conflict": "trip",
        "action=recap": "recapped",
        "ending=waived": "waived",
        "mark=degraded": "degraded",
        "mark=assumption_withdrawn": "trip",
        "mark=sampled": "shadowed",
        "model=large": "waived",
        "profile=refunds": "waiting",
        "profile=-&action=block&reason=": "trip waived",
        f"question={PEOPLE}": "trip waived",
        "question=How many": "",
        "q=LISBON": "trip waived",
        "q=%25": "",
        "until=2020-01-01": "",
    }.items():
        assert sorted(row["id"] for row in (await proxy.get(f"/api/sessions?{query}"))["sessions"]) == sessions.split()

    figures = re.findall(r'href="([^"]+)">(?:(?!</a>).)*?data-figure="\w+">([^<]*)', overview, re.DOTALL)
    assert len(figures) == len(shown)
    for link, figure in figures:
        assert ("No session matches" in await text(proxy, html.unescape(link))) == (figure in ("0", "0%")), link


async def test_a_needless_block_counts_until_the_mark_is_taken_back(stored_proxy):
    chat = await blocked(stored_proxy)
    await chat.say("Two.", turn("condition"))
    block, answer = (f"{chat.path}/turns/{t['node']}" for t in (await stored_proxy.get(f"{chat.path}/turns"))["turns"])

    for method, count in (("PUT", 1), ("PUT", 1), ("DELETE", 0)):
        assert (await stored_proxy.request(method, f"{block}/needless")).status == 204
        stats = await stored_proxy.get("/api/stats")
        assert stats["needless_blocks"] == stats["questions"][0]["needless"] == count
        assert (await stored_proxy.get(block))["needless"] == bool(count)
    assert (await stored_proxy.request("PUT", f"{answer}/needless")).status == 404


async def test_how_a_block_ends_follows_from_what_settled_it(proxy):
    async def ending(chat):
        return (await proxy.get(f"{chat.path}/turns"))["turns"][0]["ending"]

    async def edited(name, change):
        chat = await blocked(proxy, name)
        [question] = (await chat.ledger())["unconfirmed"]
        await proxy.request("PATCH", f"{chat.path}/items/{question['id']}", change)
        await chat.say("Well?")
        return await ending(chat)

    assert await edited("answered", {"status": "confirmed", "text": "Two"}) == "answered"
    assert await edited("withdrawn", {"status": "withdrawn"}) == "waived"

    chat = await blocked(proxy)
    await chat.say("Nice weather today.", turn("remark", wants="talk", missing=[PEOPLE]))
    assert await ending(chat) == "open"
    await chat.say("Well?", turn("remark", missing=[PEOPLE]), headers={"X-Givens-Proceed": "true"})
    assert await ending(chat) == "waived"


async def test_repairs_are_counted_and_both_tries_are_shown(start_proxy, upstream, database_url):
    prices = {"model": {"input": 1000, "output": 2000}}
    proxy = await start_proxy(database=database_url, prices=prices)
    await proxy.request("PUT", "/api/sessions/chat", {})
    rule = {"status": "confirmed", "text": "Be <b>short</b>.", "standing": True}
    refused = await proxy.request("POST", "/api/sessions/chat/items", rule | {"checks": [{"kind": "words"}]})
    assert (refused.status, "needs a min or a max" in refused.json["error"]["message"]) == (422, True)
    await proxy.request("POST", "/api/sessions/chat/items", rule | {"checks": [{"kind": "words", "max": 2}]})
    chat = proxy.conversation()
    upstream.replies.extend(["Far too long.", "Short.", "Far too long.", "Still too long.", "Fine."])
    for said in ("One.", "Two.", "Three."):
        await chat.say(said)

    assert (await proxy.get("/api/stats"))["repairs"] == {
        "checked": 3,
        "unmet_before": 2,
        "unmet_after": 1,
        "repaired": 1,
        "second_tries": {"calls": 2, "prompt": 22, "cached": 0, "completion": 14, "cost": 0.05},
        "conditions": [{"text": "Be <b>short</b>.", "count": 2}],
    }
    bill = await proxy.get("/api/sessions/chat/bill")
    assert (bill["answerer"]["calls"], bill["answerer"]["completion"], bill["without_proxy"]["completion"]) == (
        5,
        35,
        21,
    )
    assert len((await proxy.get("/api/sessions?mark=unmet"))["sessions"]) == 1
    overview, session = await text(proxy, "/"), await text(proxy, "/sessions/chat")
    assert ('data-figure="unmet_before">2' in overview, "Be &lt;b&gt;short" in overview) == (True, True)
    assert [session.count(words) for words in ("this is the second try", "did no better", "✓ met")] == [1, 1, 2]
    node = (await proxy.get("/api/sessions/chat/turns"))["turns"][0]["node"]
    assert "Far too long." in await text(proxy, f"/sessions/chat/turns/{node}")
