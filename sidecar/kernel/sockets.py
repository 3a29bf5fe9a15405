"""Look for the driver's socket in the kernel's table of Unix sockets, which needs no capability.

The table has the sockets of our network namespace. On the host's network it shows the driver's
listener, or at least the kubelet's connection to it.
"""

from pathlib import Path
from typing import NamedTuple

_TABLE = Path("/proc/net/unix")
_KUBELETS = (b"/kubelet.sock", b"/pod-resources/")


class Sockets(NamedTuple):
    has_driver: bool
    has_kubelet: bool


def read(driver: str) -> Sockets:
    table = _TABLE.read_bytes()
    # The first is where Kubernetes' library puts it. The others are for drivers that serve the
    # kubelet on their registration socket.
    places = (
        f"/plugins/{driver}/",
        f"/plugins_registry/{driver}-",
        f"/plugins_registry/{driver}.sock",
    )
    return Sockets(
        any(place.encode() in table for place in places), any(place in table for place in _KUBELETS)
    )
