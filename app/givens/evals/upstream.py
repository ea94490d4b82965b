"""Find out which model the upstream serves."""

import aiohttp

from givens.evals.errors import EvalError

_NAMES_SHOWN = 5


async def only_model(upstream: str, key: str | None) -> str:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30), trust_env=True) as http,
            http.get(f"{upstream.rstrip('/')}/models", headers=headers) as response,
        ):
            if response.status != 200:
                raise EvalError(f"{upstream} did not list its models (HTTP {response.status}); name one with --model.")
            names = [str(model["id"]) for model in (await response.json(content_type=None))["data"]]
    except (aiohttp.ClientError, TimeoutError) as error:
        raise EvalError(f"Cannot reach {upstream}: {str(error) or 'it did not answer in time'}.") from error
    except (ValueError, LookupError, TypeError) as error:
        raise EvalError(f"{upstream} sent no list of models; check the address, or name one with --model.") from error
    if len(names) != 1:
        examples = f", such as {', '.join(names[:_NAMES_SHOWN])}" if names else ""
        raise EvalError(f"{upstream} lists {len(names)} models{examples}; name one with --model.")
    return names[0]
