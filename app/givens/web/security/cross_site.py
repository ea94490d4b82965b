"""Keep other web sites out. A browser lets any page send requests to loopback, where no key may be needed."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from ipaddress import ip_address

# Nobody can register a name under these, so nobody can point one at a victim's machine.
_PRIVATE_ENDINGS = (".localhost", ".internal", ".cluster.local")


def is_cross_site(method: str, headers: Mapping[str, str], allowed: Collection[str]) -> bool:
    """Programs send neither of the headers that this looks at. A page cannot forge them."""
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    if origin in allowed or site in ("same-origin", "none"):
        return False
    if site is not None:
        followed_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        return not followed_link
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()


@lru_cache(256)
def may_be_rebound(host: str, allowed: tuple[str, ...]) -> bool:
    """Whether the Host header holds a public domain name, which its owner could have pointed at this machine."""
    name = host.lower().rpartition("]")[0][1:] if host.startswith("[") else host.lower().partition(":")[0]
    if name in (known.lower() for known in allowed) or name.endswith(_PRIVATE_ENDINGS):
        return False
    try:
        ip_address(name)
    except ValueError:
        return "." in name
    return False


@lru_cache(256)
def is_loopback(address: str) -> bool:
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return address == "localhost"
