"""Every device that the node should have, each with its past and its present symptoms.

A device enters when a slice or a claim names it. It does not leave just because they stop: the
slice goes whenever the driver is down, and a NIC that dies leaves it too. It leaves only when it
has no symptom, and is either gone or has long been left out by a driver that is publishing.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sidecar.devices.model import Identity, NodePod
from sidecar.health import symptoms
from sidecar.health.accepted import accepted_for
from sidecar.health.learn import learn
from sidecar.health.model import Nic, Presence
from sidecar.health.past import Past, Symptom
from sidecar.health.symptoms import Sign, Subject
from sidecar.health.use import Role, Use, holders, use_by
from sidecar.settings.model import Settings

_LEFT_OUT_FOR = timedelta(minutes=10)


class Listing(NamedTuple):
    """What the API says now."""

    identities: Sequence[Identity] = ()  # of the devices in a slice or a claim
    pods: Sequence[NodePod] | None = None
    has_slices: bool = False
    is_failing: bool = False  # the API is in use, and is down


class Ledger:
    def __init__(self, pasts: Mapping[str, Past]) -> None:
        self.pasts = dict(pasts)

    def identities(self, of_driver: bool) -> list[Identity]:
        return [past.identity for past in self.pasts.values() if past.is_drivers == of_driver]

    def update(
        self, nics: Sequence[Nic], listing: Listing, settings: Settings, now: datetime
    ) -> None:
        """`nics` has a reading of each device that is listed, and of each that is remembered."""
        held = holders(listing.pods or ())
        listed = {one.device for one in listing.identities}
        others = symptoms.speeds(nics)
        arrivals = [nic for nic in nics if nic.identity.device not in self.pasts]
        for nic in nics:
            name = nic.identity.device
            use = Use(Role.UNKNOWN) if listing.pods is None else use_by(held.get(name, []))
            past = self._past_of(nic, name in listed)
            accepted = accepted_for(past, settings)
            learn(past, nic, use, accepted, settings.health, now)
            subject = Subject(nic, past, use, name in listed)
            signs = symptoms.signs(subject, others, settings, now)
            past.symptoms = {
                ailment: _symptom(past.symptoms.get(ailment), sign, now)
                for ailment, sign in signs.items()
                if ailment not in accepted
            }
            if subject.is_listed or past.listed_at is None or (nic.ports and not past.is_drivers):
                past.listed_at = now
            elif _may_be_forgotten(subject, listing, now):
                del self.pasts[name]
        for nic in arrivals:
            self._forget_predecessor(nic, nics, listed)

    def _past_of(self, nic: Nic, is_listed: bool) -> Past:
        name = nic.identity.device
        past = self.pasts.get(name)
        is_another_card = past and past.model and nic.pci and nic.pci.model not in (past.model, "")
        if past is None or is_another_card:
            past = Past(nic.identity, is_drivers=past is not None and past.is_drivers)
            self.pasts[name] = past
        past.is_drivers = past.is_drivers or is_listed
        return past

    def _forget_predecessor(self, new: Nic, nics: Sequence[Nic], listed: set[str]) -> None:
        """A card can get another name, or be replaced by its like at another address."""
        if new.pci is None:
            return
        for nic in nics:
            name = nic.identity.device
            past = self.pasts.get(name)
            if past is None or nic is new or name in listed:
                continue
            is_renamed = nic.identity.pci_address == new.identity.pci_address
            is_replaced = nic.on_bus is Presence.AWAY and past.model == new.pci.model
            if is_renamed or is_replaced:
                del self.pasts[name]
                return


def _symptom(old: Symptom | None, sign: Sign, now: datetime) -> Symptom:
    since = min(old.since, now) if old else now
    return Symptom(since, since + timedelta(seconds=sign.wait_seconds), sign.cause)


def _may_be_forgotten(one: Subject, listing: Listing, now: datetime) -> bool:
    """Of a device that is not listed."""
    nic = one.nic
    past = one.past
    if past.symptoms or listing.is_failing:
        return False
    if nic.on_bus is Presence.AWAY or (nic.pci is None and nic.link is Presence.AWAY):
        return True
    is_left_out = listing.has_slices or not past.is_drivers
    return is_left_out and past.listed_at is not None and now - past.listed_at > _LEFT_OUT_FOR
