"""All that the stories know of the driver under the sidecar."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.programs import ROOT

IMAGES = ROOT / ".tools/node/images"


@dataclass
class Driver:
    """To run the stories on another driver, give a `Driver` from the `driver` fixture.

    It must be the DaemonSet `dranet`, and know the claim parameters in pods.py.
    """

    objects: list[dict]  # its install
    archive: Path  # holds the image
    image: str  # which the kubelet must never pull
    variant: str  # the folder of manifests/ that adds the sidecar to it
    log: str  # a glob for what the sidecar reads, on the node; {uid} is the driver's pod's
    doctor_flags: list[str]  # what docs/troubleshooting.md adds for this variant
    without_status: dict  # claim parameters that keep it from writing status.devices, if any do


def our_driver():
    install = (ROOT / "tests/node/driver/daemonset.yaml").read_text()
    return Driver(
        objects=list(yaml.safe_load_all(install)),
        archive=IMAGES / "driver.tar",
        image="localhost/driver:test",
        variant="pod/json",
        log="/var/lib/kubelet/pods/{uid}/volumes/*/sidecar-events/events.jsonl",
        doctor_flags=[],
        without_status={"skipStatus": True},
    )
