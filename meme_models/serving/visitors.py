"""Tell visitors apart, so that each has a limit of their own."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from starlette.requests import HTTPConnection

from meme_models.settings import settings

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def visitor_of(request: HTTPConnection) -> str | None:
    """A visitor's network address, or None for a user at the machine that serves the page."""
    peer = _address(request.client.host if request.client else "")
    if settings().on_space:
        # The Space's proxies append to this header, so only its start can be the visitor's invention.
        hops = map(_address, reversed(",".join(request.headers.getlist("x-forwarded-for")).split(",")))
        peer = next((hop for hop in hops if hop and hop.is_global), peer)
    elif peer and peer.is_loopback and _is_direct(request):
        return None
    # One household holds a whole /64 of IPv6.
    return str(ip_network((peer, 64), strict=False) if isinstance(peer, IPv6Address) else peer)


def _is_direct(request: HTTPConnection) -> bool:
    return request.url.hostname in _LOCAL_HOSTS and not any(
        name in request.headers for name in _PROXY_HEADERS
    )


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
