"""Start a proxy in a new process, use it, and print each address that it reached. Any other attempt is stopped."""

import asyncio
import json
import sys

UPSTREAM = sys.argv[1]
reached = set()


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments
        reached.add(":".join(map(str, address[:2])))
        if address[0] not in ("127.0.0.1", b"127.0.0.1"):
            raise OSError("Only loopback may be reached.")


async def main():
    import aiohttp

    from givens.settings import load_settings
    from givens.web.server import scratch_proxy

    models = {name: {"provider": name, "url": UPSTREAM, "key": "own"} for name in ("anthropic", "gemini")}
    settings = load_settings(upstream=UPSTREAM, analyst_model="analyst", models=models)
    statuses = []
    async with scratch_proxy(settings) as url, aiohttp.ClientSession() as http:
        for model, stream in (("model", False), ("anthropic", True), ("gemini", True), ("gemini", False)):
            body = {"model": model, "stream": stream, "messages": [{"role": "user", "content": "Hi"}]}
            async with http.post(f"{url}/v1/chat/completions", json=body) as response:
                await response.read()
                statuses.append(response.status)
    print(json.dumps({"statuses": statuses, "reached": sorted(reached - {url.removeprefix("http://")})}))


sys.addaudithook(watch)
asyncio.run(main())
