"""The caps that keep label values few. All logs of one process share them."""

from collections.abc import Iterable

from sidecar.decode.events import HOOKS

OVERFLOW = "<other>"
CAPS = {"hook": 32, "reason": 64, "runtime_handler": 16}


class Labels:
    def __init__(self, own_reasons: Iterable[str], admitted: dict[str, set[str]] | None = None):
        self._built_in = {"hook": set(HOOKS), "reason": set(own_reasons), "runtime_handler": set()}
        self.admitted = {name: set((admitted or {}).get(name, ())) for name in CAPS}

    def admit(self, name: str, value: str) -> str:
        """The value, or OVERFLOW once the label has its fill of others."""
        admitted = self.admitted[name]
        if value in admitted or value in self._built_in[name]:
            return value
        if len(admitted) >= CAPS[name]:
            return OVERFLOW
        admitted.add(value)
        return value
