"""Which devices have a problem, and which pods does it hurt?

The ledger finds the symptoms, since that takes each device's past. Here a symptom that has lasted
long enough becomes a problem, and is joined to the pods that hold the device now.
"""

from sidecar.health.use import holders
from sidecar.judge.facts import Facts
from sidecar.judge.verdict import DeviceFinding


def problems_of(facts: Facts) -> list[DeviceFinding]:
    """The oldest first."""
    ailing = [one for one in facts.checkups or () if one.symptoms]
    held = holders(facts.pods or ()) if ailing else {}
    found = [
        DeviceFinding(
            one.device,
            ailment,
            symptom.since,
            symptom.cause,
            tuple(held.get(one.device, ())),
            knows_holders=facts.pods is not None,
        )
        for one in ailing
        for ailment, symptom in one.symptoms.items()
        if facts.now >= symptom.counts_from
    ]
    return sorted(found, key=lambda finding: finding.since)
