"""The metrics that come from ethtool."""

from collections.abc import Iterator, Mapping

from sidecar.kernel.ethtool import LinkDetails
from sidecar.metrics import catalog as m
from sidecar.metrics.families import Family, values


def links(details: Mapping[str, LinkDetails]) -> Iterator[Family]:
    yield values(m.LINK_SPEED, {device: one.speed for device, one in details.items()})
    yield values(
        m.LINK_EVENTS,
        {
            (device, counter): count
            for device, one in details.items()
            for counter, count in one.counters.items()
        },
    )
