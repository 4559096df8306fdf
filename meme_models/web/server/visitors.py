"""Tell visitors apart, so that each has a limit of their own."""

from ipaddress import IPv6Address, ip_network

from starlette.requests import HTTPConnection

from meme_models.common.settings import settings
from meme_models.web.server.addresses import is_local, parse_address


def visitor_of(request: HTTPConnection) -> str | None:
    """Give the visitor's network address, or None for the local user of a server with no keys or accounts.

    A server that has those is meant for others too, and a proxy can make all of them look local.
    """
    peer = parse_address(request.client.host if request.client else "")
    if settings().on_space:
        # The Space's proxies append to this header, so only its start can be the visitor's invention.
        hops = map(parse_address, reversed(",".join(request.headers.getlist("x-forwarded-for")).split(",")))
        peer = next((hop for hop in hops if hop and hop.is_global), peer)
    elif is_local(request) and not (settings().api_keys or settings().accounts):
        return None
    # One household holds a whole /64 of IPv6.
    return str(ip_network((peer, 64), strict=False) if isinstance(peer, IPv6Address) else peer)
