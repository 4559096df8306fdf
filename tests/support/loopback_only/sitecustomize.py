"""With this folder on PYTHONPATH, Python refuses every host but loopback, and notes it in REFUSED_HOSTS."""

import os
import sys
from pathlib import Path

_LOOPBACK = (None, "", "127.0.0.1", "::1", "localhost")


def _refuse_other_hosts(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in _LOOPBACK:
        with Path(os.environ["REFUSED_HOSTS"]).open("a") as refused:
            print(host, file=refused)
        raise ConnectionRefusedError(f"This test may not leave loopback for {host}")


sys.addaudithook(_refuse_other_hosts)
