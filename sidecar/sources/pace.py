"""When to read the kernel. No I/O happens here, and times are those of the monotonic clock.

Nobody sees a metric between scrapes, so the kernel is read just before the next one is expected.
Prometheus scrapes at a fixed interval, and each scraper's last two visits tell its next.

The judge also logs problems and tells pods of them when nobody scrapes. So it gets a round of its
own soon after a change, again and again while something is unsettled, and otherwise now and then.
"""

from enum import Enum
from typing import NamedTuple

FRESH_SECONDS = 5.0  # no scrape gets an older reading, unless the kernel is slow
UNSETTLED_SECONDS = 5.0
IDLE_SECONDS = 40.0  # longer than the usual scrape intervals, so that it adds no round to theirs
_LEAD_SECONDS = 2.0  # asking a NIC's firmware can take a second
_MAX_SCRAPERS = 8


class Purpose(Enum):
    SCRAPE = "a scrape is coming, which will read the log and ask the judge itself"
    REVIEW = "the judge needs to look, though nobody scrapes"


class Round(NamedTuple):
    at: float
    purpose: Purpose


class _Scraper(NamedTuple):
    came_at: float
    expected_at: float | None


class Pace:
    def __init__(self, now: float) -> None:
        self._read_at = now
        self._scrapers: dict[str | None, _Scraper] = {}  # by address, the latest last
        self._is_stirred = True
        self._is_outdated = False

    def is_fresh(self, now: float) -> bool:
        return not self._is_outdated and now - self._read_at <= FRESH_SECONDS

    def note_scrape(self, address: str | None, now: float) -> None:
        last = self._scrapers.pop(address, None)
        self._scrapers[address] = _Scraper(now, now + (now - last.came_at) if last else None)
        if len(self._scrapers) > _MAX_SCRAPERS:
            del self._scrapers[next(iter(self._scrapers))]

    def stir(self) -> None:
        """Something has changed, or is still unsettled."""
        self._is_stirred = True

    def outdate(self) -> None:
        """The kernel has announced a change, so the last reading will not do for a scrape."""
        self._is_outdated = True
        self.stir()

    def note_round(self, purpose: Purpose, now: float) -> None:
        self._read_at = now
        self._is_outdated = False
        if purpose is Purpose.REVIEW:
            self._is_stirred = False

    def next_round(self) -> Round:
        pause = UNSETTLED_SECONDS if self._is_stirred else IDLE_SECONDS
        rounds = [Round(self._read_at + pause, Purpose.REVIEW)]
        rounds += [
            Round(_read_before(scraper.expected_at, scraper.came_at), Purpose.SCRAPE)
            for scraper in self._scrapers.values()
            if scraper.expected_at and scraper.expected_at - self._read_at > FRESH_SECONDS
        ]
        return min(rounds, key=lambda one: one.at)


def _read_before(expected_at: float, came_at: float) -> float:
    """When to read the kernel for the next scrape.

    Where scrapes are close together, that is halfway between two. The usual lead would start a
    round during the earlier scrape, which then takes twice as long.
    """
    halfway = (came_at + expected_at) / 2
    return max(expected_at - _LEAD_SECONDS, halfway)
