"""Wait for conditions on a node whose CPU is emulated."""

from datetime import datetime

from tests.support.programs import until


def eventually(condition, timeout=180):
    """The timeout only ends a run that has failed. Asking more often would starve the VM."""
    return until(condition, timeout, every=1)


def seconds(timestamp):
    """One of the API's timestamps, comparable with `time.time()`."""
    return datetime.fromisoformat(timestamp).timestamp()
