"""Every public name of a release is still there, and means the same."""

import pytest

from tests.releases import surface
from tests.releases.pinned import RELEASES

each_release = pytest.mark.parametrize("release", RELEASES, ids=str)


def test_a_release_is_pinned():
    assert "33153c9" in map(str, RELEASES)


@each_release
@pytest.mark.parametrize("topic", surface.SERVED)
async def test_the_proxy_serves_what_the_release_did(start_proxy, release, topic):
    now = await surface.SERVED[topic](await start_proxy(**surface.SETTINGS))
    assert [fact for fact in release.surface[topic] if fact not in now] == []


@each_release
@pytest.mark.parametrize("topic", surface.INSTALLED)
def test_the_package_offers_what_the_release_did(release, topic):
    now = surface.INSTALLED[topic]()
    assert [fact for fact in release.surface[topic] if fact not in now] == []
