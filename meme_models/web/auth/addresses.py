"""Work out where a request comes from: this machine, another site's page, or a visitor's address."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from starlette.requests import HTTPConnection

from meme_models.common.settings import settings

_PROXY_HEADER = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip|cf-connecting-ip|true-client-ip")


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    """Parse an IP address, or give None. An IPv4 address that is mapped into IPv6 comes back as IPv4."""
    try:
        address = ip_address(text.strip().strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    address = parse_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def is_from_another_site(request: HTTPConnection) -> bool:
    """Tell whether a browser sent this request for another site's page. Programs send neither header."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] != "same-origin"
    hosts = (headers.get("host"), headers.get("x-forwarded-host"))
    return "origin" in headers and headers["origin"].partition("://")[2] not in hosts


def is_local(request: HTTPConnection) -> bool:
    """Tell whether a request comes straight from a user at this machine.

    A proxy here also connects from loopback, but its headers, host name or HTTP/1.0 give it away.
    Another site's page in the user's browser is not local, even if its name points at this machine.
    """
    host = re.sub(r":\d+$", "", request.headers.get("host", ""))
    return (
        request.client is not None
        and is_loopback(request.client.host)
        and is_loopback(host)
        # nginx with no settings rewrites the host and adds no header.
        and request.scope.get("http_version") != "1.0"
        and not is_from_another_site(request)
        and not any(_PROXY_HEADER.fullmatch(name) for name in request.headers)
    )


def visitor_id(request: HTTPConnection) -> str | None:
    """Give the network address that a request is rate-limited by, or None for the local user.

    A server with keys or accounts has no local user, since a proxy can make everyone look local.
    """
    peer = parse_address(request.client.host if request.client else "")
    if settings().on_space:
        # The Space's proxies append to this header, so a visitor can forge only its start.
        hops = map(parse_address, reversed(",".join(request.headers.getlist("x-forwarded-for")).split(",")))
        peer = next((hop for hop in hops if hop and hop.is_global), peer)
    elif is_local(request) and not (settings().api_keys or settings().accounts):
        return None
    # One household holds a whole /64 of IPv6.
    return str(ip_network((peer, 64), strict=False) if isinstance(peer, IPv6Address) else peer)
