import aiohttp

from givens.settings import load_settings
from givens.web.server import scratch_proxy
from tests.evals.support import completion, serve


async def test_one_proxy_asks_each_model_in_its_own_style():
    asked = set()

    def upstream(request):
        if request.body and request.body["messages"][0]["role"] == "system":
            asked.add((request.body["model"], "form" if "response_format" in request.body else "question"))
        return 200, completion("yes")

    with serve(upstream) as upstream_url:
        async with scratch_proxy(load_settings(upstream=f"{upstream_url}/v1")) as url, aiohttp.ClientSession() as http:
            for model in ("llama3.2:3b", "gpt-4o"):
                body = {"model": model, "messages": [{"role": "user", "content": "How many jars do I need?"}]}
                async with http.post(f"{url}/v1/chat/completions", json=body) as response:
                    assert response.status == 200

    assert asked == {("llama3.2:3b", "question"), ("gpt-4o", "form")}
