"""The library in front of the scripted upstream, under the default policy."""

from contextlib import AsyncExitStack

import pytest

from givens import AsyncGivens
from tests.support.proxy import copy_unless_there
from tests.support.upstream import ANALYST


@pytest.fixture
def library_settings(upstream, tmp_path, empty_database):
    copy_unless_there(empty_database, path := tmp_path / "givens.db")
    return {"upstream": upstream.url, "analyst_model": ANALYST, "database": f"sqlite:///{path}", "retries": 0}


@pytest.fixture
async def start_library(library_settings):
    async with AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(AsyncGivens(**library_settings | settings))


@pytest.fixture
async def library(start_library):
    return await start_library()


def user(text):
    return {"role": "user", "content": text}
