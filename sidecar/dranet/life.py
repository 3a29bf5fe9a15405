"""The driver's own life: its start, its connection to the runtime, and its shutdown."""

from sidecar.decode.events import DriverStart, RuntimeDisconnect, SandboxListed
from sidecar.dranet import dra
from sidecar.dranet.reader import Reader
from sidecar.dranet.run import Link, Run
from sidecar.dranet.store import Sign, Store


def started(reader: Reader, head: str) -> None:
    time = reader.at(head)
    reader.decide_all()
    dra.cut_short(reader, time)
    reader.run = Run(store=Store(is_complete=True))
    reader.out.append(DriverStart(time))


def level_set(reader: Reader, head: str, level: str) -> None:
    reader.run.level = int(level)


def pod_restored(reader: Reader, head: str, uid: str) -> None:
    reader.run.store.note(uid, Sign.PUT)


def pod_pruned(reader: Reader, head: str, uid: str) -> None:
    """v1.2.0 and v1.3.0 drop each pod that has no sandbox on connecting, even a new one."""
    reader.run.store.note(uid, Sign.TAKEN)


def link_closed(reader: Reader, head: str) -> None:
    if reader.run.link is Link.UP:
        time = reader.at(head)
        reader.run.link = Link.DROPPED
        reader.out.append(RuntimeDisconnect(time))


def link_synchronized(reader: Reader, head: str) -> None:
    if reader.run.link is Link.DROPPED:
        reader.run.link = Link.UP


def sandbox_listed(reader: Reader, head: str, pod: str, uid: str) -> None:
    time = reader.at(head)
    reader.decide_by_silence(uid)
    reader.out.append(SandboxListed(time, uid, pod))


def shutting_down(reader: Reader, head: str) -> None:
    reader.run.link = Link.CLOSING
