import pytest

from givens.bootstrap import migrated
from givens.service.keys import new_key
from givens.settings import load_settings
from givens.store.keys import SqlKeys


@pytest.fixture
async def keys(tmp_path):
    """In the database that `start_proxy` uses."""
    async with migrated(load_settings(database=f"sqlite:///{tmp_path}/givens.db")) as database:
        yield SqlKeys(database)


@pytest.fixture
def create_key(keys):
    async def create(role, tenant="default"):
        secret, key = new_key(tenant, role)
        await keys.add(key)
        return secret

    return create
