"""Here `upstream` is the strict stand-in that a test names in the parameter `provider`."""

import pytest


@pytest.fixture
async def upstream(provider):
    async with provider().serve() as server:
        yield server
