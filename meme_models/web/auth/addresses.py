"""Tell a user at the machine that serves the page from everyone else."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from starlette.requests import HTTPConnection

from meme_models.common.settings import settings

_PROXY_HEADER = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip|cf-connecting-ip|true-client-ip")


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip().strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    address = parse_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def is_from_another_site(request: HTTPConnection) -> bool:
    """Whether a browser sent this for a page that is not ours. Programs send neither of these headers."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] != "same-origin"
    hosts = (headers.get("host"), headers.get("x-forwarded-host"))
    return "origin" in headers and headers["origin"].partition("://")[2] not in hosts


def is_local(request: HTTPConnection) -> bool:
    """A tunnel here also connects from loopback; its headers, host name or HTTP/1.0 give it away.

    So does another site's page in the user's browser, even if its name has been pointed at this machine.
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
