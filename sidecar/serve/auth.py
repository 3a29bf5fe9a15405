"""Who may scrape: a named client certificate, or a token that the API server vouches for."""

import asyncio
import base64
import hashlib
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

from sidecar.sources.base import describe

log = logging.getLogger(__name__)

ALLOWED_SECONDS, DENIED_SECONDS = 300, 10
# A scrape that reports an API outage must get through during one.
OUTAGE_SECONDS = 3600
_MAX_VERDICTS, _MAX_REVIEWS = 256, 16


def certificate_is_allowed(certificate: Mapping[str, Any], allowed: Sequence[str]) -> bool:
    subject = (pair for name in certificate.get("subject", ()) for pair in name)
    pairs = (*subject, *certificate.get("subjectAltName", ()))
    return any(kind in ("commonName", "DNS") and name in allowed for kind, name in pairs)


def token_in(authorization: str) -> str:
    """A browser cannot send a bearer token, so the password of Basic is taken for one too."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if scheme.lower() != "basic":
        return ""
    try:
        return base64.b64decode(credentials).decode().partition(":")[2].strip()
    except ValueError:
        return ""


class Tokens:
    def __init__(
        self, review: Callable[[str], HTTPStatus], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._review, self._clock = review, clock
        # Apart, so that a flood of bad tokens cannot push out a good one.
        self._allowed: dict[bytes, float] = {}
        self._denied: dict[bytes, tuple[HTTPStatus, float]] = {}
        self._reviews: dict[bytes, asyncio.Task[HTTPStatus]] = {}
        self._threads = ThreadPoolExecutor(2)

    async def check(self, token: str) -> HTTPStatus:
        key, now = hashlib.sha256(token.encode()).digest(), self._clock()
        if key in self._allowed and (age := now - self._allowed[key]) < OUTAGE_SECONDS:
            if age > ALLOWED_SECONDS:
                self._start(key, token)  # in the background: a known scraper never waits
            return HTTPStatus.OK
        if key in self._denied and now - self._denied[key][1] < DENIED_SECONDS:
            return self._denied[key][0]
        if key not in self._reviews and len(self._reviews) >= _MAX_REVIEWS:
            return HTTPStatus.TOO_MANY_REQUESTS
        return await self._start(key, token)

    def _start(self, key: bytes, token: str) -> asyncio.Task[HTTPStatus]:
        if key not in self._reviews:
            self._reviews[key] = asyncio.create_task(self._ask(key, token))
        return self._reviews[key]

    async def _ask(self, key: bytes, token: str) -> HTTPStatus:
        try:
            status = await asyncio.wrap_future(self._threads.submit(self._review, token))
        except Exception as error:
            log.warning("a scraper's token could not be checked: %s", describe(error))
            return HTTPStatus.SERVICE_UNAVAILABLE
        finally:
            del self._reviews[key]
        self._allowed.pop(key, None)
        if status is HTTPStatus.OK:
            self._allowed[key] = self._clock()
        else:
            self._denied[key] = (status, self._clock())
        tables: tuple[dict[bytes, Any], ...] = (self._allowed, self._denied)
        for table in tables:
            if len(table) > _MAX_VERDICTS:
                del table[next(iter(table))]
        return status
