"""On a node, the container logs of a DaemonSet's successive pods are one log.

A pod that one driver pod prepared may be attached by the next, so their lines must be paired. The
kubelet names each pod's folder `NAMESPACE_NAME_UID`, and a DaemonSet's pods differ only in the last
five characters of the name. Nothing in those names gives their order, so that goes by time.
"""

import os
import re
from collections.abc import Iterable

from sidecar.tail import paths
from sidecar.tail.paths import LogPath

_POD_FAMILY = re.compile(
    r"(.*/[^/_]+_[^/_]+?)-?[a-z0-9]{5}_[0-9a-f-]{36}(/[^/]+/\*\.log)", re.DOTALL
)


def expand(patterns: Iterable[str]) -> list[LogPath]:
    """As `paths.expand`, with each such succession of pods as one family, the oldest first."""
    pods_by_family: dict[str, dict[str, list[LogPath]]] = {}
    for log in paths.expand(patterns):
        pod = _POD_FAMILY.fullmatch(log.family)
        family = f"{pod[1]}*{pod[2]}" if pod else log.family
        files = pods_by_family.setdefault(family, {}).setdefault(log.family, [])
        files.append(log._replace(family=family))
    found = []
    for pods in pods_by_family.values():
        for files in sorted(pods.values(), key=_last_written):
            found += files
    return found


def _last_written(files: list[LogPath]) -> int:
    try:
        return os.stat(files[-1].path).st_mtime_ns
    except OSError:
        return 0  # it is being deleted
