"""Write the checkpoint when it has changed, and go on when it cannot be written."""

import logging
import time

from sidecar.checkpoint import file

log = logging.getLogger(__name__)

_SAVE_SECONDS = 30.0


class Keeper:
    def __init__(self, folder: str | None) -> None:
        """With no folder, nothing is kept."""
        self._folder = folder
        self._saved_hash: int | None = None
        self._tried_at = time.monotonic()
        self.is_failing = False

    def load(self) -> file.State | None:
        return file.load(self._folder) if self._folder else None

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self._tried_at + _SAVE_SECONDS

    def save(self, state: file.State) -> None:
        self._tried_at = time.monotonic()
        if self._folder is None:
            return
        data = file.encode(state)
        try:
            if hash(data) != self._saved_hash:
                file.save(self._folder, data)
        except OSError as error:
            self.is_failing = True
            log.warning("the checkpoint cannot be saved, so a restart counts afresh: %s", error)
        else:
            self._saved_hash = hash(data)
            self.is_failing = False
