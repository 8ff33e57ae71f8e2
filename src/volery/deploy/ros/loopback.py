"""Keeps DDS from hearing other machines.

Cyclone DDS 11.0 sends on the interfaces that it is given, but binds its receiving sockets to every address.
"""

import os
import socket
import sys
from contextlib import suppress

_FIRST_PORT, _PORTS_IN_A_DOMAIN = 7400, 250
_IP_BOUND_IF = 25
"""From macOS's netinet/in.h."""


def confine_to_loopback(domain: int) -> None:
    """Ties this process's sockets in the domain to the loopback interface. An OSError if the system cannot."""
    first = _FIRST_PORT + _PORTS_IN_A_DOMAIN * domain
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        found = None
        with suppress(OSError):  # Most are not sockets.
            found = socket.socket(fileno=descriptor)
        if found is None:
            continue
        try:
            udp = (found.family, found.type) == (socket.AF_INET, socket.SOCK_DGRAM)
            if udp and 0 <= found.getsockname()[1] - first < _PORTS_IN_A_DOMAIN:
                _tie(found)
        finally:
            found.detach()


def _tie(receiver: socket.socket) -> None:
    if sys.platform == "linux":
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    else:
        receiver.setsockopt(socket.IPPROTO_IP, _IP_BOUND_IF, socket.if_nametoindex("lo0"))
