"""Let one thread ask another for a fresh result, and wait a short while for it."""

import threading


class Requests:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._asked = 0
        self._answered = 0
        self._is_overdue = False

    @property
    def latest(self) -> int:
        """Read this before the work, and give it to `answer` afterwards."""
        return self._asked

    @property
    def are_open(self) -> bool:
        return self._asked > self._answered

    def are_open_up_to(self, request: int) -> bool:
        return request > self._answered

    def ask(self) -> int:
        with self._changed:
            self._asked += 1
            return self._asked

    def wait(self, request: int, seconds: float) -> None:
        """After one wait in vain, none waits until the other thread has answered again."""
        with self._changed:
            if not self._is_overdue:
                answered = self._changed.wait_for(lambda: self._answered >= request, seconds)
                self._is_overdue = not answered

    def answer(self, up_to: int) -> None:
        with self._changed:
            self._answered = up_to
            self._is_overdue = False
            self._changed.notify_all()
