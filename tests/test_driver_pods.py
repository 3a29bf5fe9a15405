"""From outside the driver's pod, its container log is followed into the pod that replaces it."""

import os
import shutil
import uuid

import pytest

from sidecar.decode.events import CREATE, RUN
from sidecar.tail import succession
from sidecar.tail.scan import OpenFiles
from sidecar.tail.state import TailState
from tests.support.story import Story

CALLS = "hook_calls_total"


class PodLogs:
    """The kubelet's folder."""

    def __init__(self, root):
        self.root = root
        self.pattern = f"{root}/net_*/dranet/*.log"
        self.story = Story()
        root.mkdir()

    def new_pod(self, name, namespace="net"):
        log = self.root / f"{namespace}_{name}_{uuid.uuid4()}/dranet/0.log"
        log.parent.mkdir(parents=True)
        log.touch()
        return log

    def write(self, log, story):
        """The lines that the story has gained, as the runtime frames them."""
        frame = f"{story.now:%Y-%m-%dT%H:%M:%S.%f}Z stdout F ".encode()
        with log.open("ab") as file:
            file.write(b"".join(frame + line for line in story.lines))
        story.lines.clear()


@pytest.fixture
def logs(tmp_path):
    return PodLogs(tmp_path / "pods")


@pytest.mark.parametrize("is_watching", [True, False], ids=["live", "found afterwards"])
def test_a_pod_prepared_by_one_driver_pod_and_attached_by_the_next(start, logs, is_watching):
    story = logs.story
    old = logs.new_pod("dranet-zzzzz")
    logs.write(old, story.event("driver_start").prepare("a"))
    story.start(CREATE, "b")
    logs.write(old, story)
    os.utime(old, (1, 1))
    if is_watching:
        sidecar = start(events=logs.pattern)
        sidecar.wait("pods_waiting_for_network", 1)
        shutil.rmtree(old.parent.parent)
    new = logs.new_pod("dranet-bbbbb")
    logs.write(new, story.wait(20).event("driver_start").hook(RUN, "a"))
    if not is_watching:
        sidecar = start(events=logs.pattern)

    metrics = sidecar.wait(CALLS, 2)
    assert metrics("pod_network_setup_duration_seconds_sum") == pytest.approx(20.2)
    assert metrics("pods_waiting_for_network") == metrics("hooks_in_flight") == 0
    assert metrics("hooks_abandoned_total", reason="driver_restart") == 1
    assert metrics("sidecar_log_gaps_total") == 0


def test_the_last_lines_of_a_pod_that_is_deleted_at_once_count(start, logs, tmp_path):
    log = logs.new_pod("dranet-bbbbb")
    sidecar = start(events=logs.pattern, state_dir=tmp_path / "state")
    for turn, name in enumerate(("dranet-ccccc", "dranet-22222", "dranet-xxxxx")):
        logs.write(log, logs.story.event("driver_start").hook(RUN, None, "noop"))
        sidecar.wait(CALLS, 2 * turn + 1)
        logs.write(log, logs.story.hook(RUN, None, "noop"))
        shutil.rmtree(log.parent.parent)
        log = logs.new_pod(name)
    logs.write(log, logs.story.event("driver_start"))
    assert sidecar.wait("driver_starts_total", 4)(CALLS) == 6
    sidecar.kill()
    metrics = sidecar.start().wait(CALLS, 6)
    assert metrics("sidecar_log_gaps_total") == 0


def test_only_the_pods_of_one_daemonset_are_one_log(logs):
    names = ("dranet-bbbbb", "dranet-ccccc", "other-dranet-bbbbb", "static-node1.example.com")
    files = [logs.new_pod(name) for name in names] + [logs.new_pod(names[0], "elsewhere")]
    family = {log.path: log.family for log in succession.expand([f"{logs.root}/*/dranet/*.log"])}
    families = [family[str(file)] for file in files]
    assert families[0] == families[1] and len(set(families)) == 4


def test_each_folder_in_which_the_next_log_can_appear_is_watched(logs):
    log = logs.new_pod("dranet-bbbbb")
    (logs.root / "net_starting_1").mkdir()
    logs.new_pod("dranet-bbbbb", "elsewhere")
    watched = (logs.root, logs.root / "net_starting_1", log.parent.parent, log.parent)
    assert OpenFiles([logs.pattern], TailState()).folders() == set(map(str, watched))
