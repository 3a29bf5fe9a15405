"""Quiet logging, and text that is safe to put on a terminal."""

import logging
import time

REPEAT_AFTER_SECONDS = 3600
REMEMBERED_MESSAGES = 1000

# For a change of state, which its caller tells once. The same words again are news, and are not
# held back: after down, up and down, the last line must say down.
changes = logging.getLogger("sidecar.changes")


def printable(text: str) -> str:
    """Spell out control characters, so that foreign text cannot move the cursor or fake a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class _Printable(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class _NoRepeats(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._said: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == changes.name:
            return True
        message = record.getMessage()
        now = time.monotonic()
        if now < self._said.get(message, -REPEAT_AFTER_SECONDS) + REPEAT_AFTER_SECONDS:
            return False
        if len(self._said) >= REMEMBERED_MESSAGES:
            self._said.clear()
        self._said[message] = now
        return True


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    handler.addFilter(_NoRepeats())
    # Libraries warn of each retry and each rude client; our sources report those once.
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("sidecar").setLevel(logging.INFO)
