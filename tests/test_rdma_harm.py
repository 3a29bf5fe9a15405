"""Reading RDMA devices must not harm the node: which are read, and how often a bad file is."""

import os
import shutil
import struct
from contextlib import AbstractContextManager
from itertools import pairwise

import pytest

from sidecar.commands import doctor
from sidecar.devices.model import Identity
from sidecar.errors import UserError
from sidecar.kernel import rdma_netlink
from sidecar.kernel.guarded import GuardedFiles
from sidecar.kernel.netlink import attribute, attributes, number
from sidecar.kernel.rdma import RdmaReader
from sidecar.kernel.rdma_model import Port, RdmaDevice
from sidecar.settings.load import parse
from sidecar.settings.model import Rdma, Settings
from tests.support.cluster import device, resource_slice
from tests.support.programs import until
from tests.support.sysfs import add_rdma_device, make_unreadable

OURS = [Identity("dev-0", rdma_device="mlx5_0")]


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def opened(monkeypatch):
    """Each path that is opened, in order."""
    paths = []
    real_open = os.open

    def record(path, *args, **options):
        paths.append(str(path))
        return real_open(path, *args, **options)

    monkeypatch.setattr(os, "open", record)
    return paths


@pytest.fixture
def sysfs(tmp_path):
    for n in range(3):
        add_rdma_device(tmp_path, f"mlx5_{n}", pci=f"0000:0{n}:00.0")
    return tmp_path


def poll(sysfs, identities, reader=None, **rdma):
    return (reader or RdmaReader()).poll(Settings(sysfs=str(sysfs), rdma=Rdma(**rdma)), identities)


def names(view):
    return [one.name for one in view.devices]


def touched(opened):
    return {path.split("/infiniband/")[1].split("/")[0] for path in opened if "/ports/" in path}


@pytest.mark.parametrize(
    "identity",
    [{"rdma_device": "mlx5_1"}, {"pci_address": "0000:01:00.0"}, {"interface": "eth1"}],
    ids=["name", "pci", "interface"],
)
def test_with_a_slice_no_file_of_another_device_is_opened(sysfs, opened, identity):
    (sysfs / "devices/0000:01:00.0/net/eth1").mkdir(parents=True)
    view = poll(sysfs, [Identity("dev", **identity)])
    assert names(view) == ["mlx5_1"]
    assert touched(opened) == {"mlx5_1"}
    assert view.owners["mlx5_1"].device == "dev"


def test_all_are_read_without_a_slice_or_on_request(sysfs):
    assert len(poll(sysfs, None).devices) == 3
    assert len(poll(sysfs, OURS, all_devices=True).devices) == 3
    assert poll(sysfs, []).devices == []  # a slice with no devices


@pytest.mark.parametrize("left", [None, [Identity("held")]], ids=["nothing", "a held device"])
def test_a_slice_that_goes_with_its_driver_changes_nothing(sysfs, opened, left):
    reader = RdmaReader()
    poll(sysfs, OURS, reader)
    for _ in range(2):
        assert names(poll(sysfs, left, reader)) == ["mlx5_0"]
    assert touched(opened) == {"mlx5_0"}


@pytest.mark.parametrize("identities", [None, OURS])
def test_an_excluded_device_is_neither_read_nor_missing(sysfs, opened, identities):
    view = poll(sysfs, identities, all_devices=True, exclude="mlx5_[02]|mlx5")
    assert names(view) == ["mlx5_1"]
    assert touched(opened) == {"mlx5_1"}
    assert set(view.owners) <= view.on_host


@pytest.mark.parametrize(
    ("identities", "exclude", "expected"),
    [
        ([Identity("a", rdma_device="held")], None, ["held"]),
        ([Identity("a", rdma_device="held")], "held", []),
        # A device in a pod shows no PCI address, so either of them could be this one.
        ([Identity("a", pci_address="0000:09:00.0")], None, ["held", "other"]),
        ([Identity("a", pci_address="0000:01:00.0")], None, ["mlx5_1"]),
    ],
)
def test_devices_in_pods_are_chosen_too(sysfs, monkeypatch, identities, exclude, expected):
    asked = []

    def read_pods(netns_dir, wanted):
        asked.extend(filter(wanted, ["held", "other"]))
        return [RdmaDevice(name, [Port("1")], in_pod=True) for name in ("held", "other")]

    monkeypatch.setattr(rdma_netlink, "read_namespace", lambda wanted: ("exclusive", []))
    monkeypatch.setattr(rdma_netlink, "read_pods", read_pods)
    view = poll(sysfs, identities, exclude=exclude)
    assert names(view) == expected
    assert asked == [name for name in expected if name != "mlx5_1"]


def test_the_settings_change_what_a_running_sidecar_reads(start, sysfs, cluster, node):
    cluster.apply(resource_slice(node, [device("dev-0", rdmaDevice="mlx5_0")]))
    sidecar = start(sysfs=sysfs, kubeconfig=cluster.kubeconfig, node_name=node)
    assert sidecar.wait("rdma_devices", 1)("rdma_port_up", rdma_device="mlx5_0") == 1
    sidecar.configure(rdma={"all_devices": True, "exclude": "mlx5_0", "poll_seconds": 0.1})
    metrics = sidecar.wait("rdma_devices", 2)
    assert metrics("rdma_port_up", rdma_device="mlx5_0") is None
    assert metrics("devices_missing") == 0


def test_doctor_counts_ports_and_opens_no_counter(sysfs, opened):
    found = doctor._rdma(Settings(sysfs=str(sysfs)))
    assert found == "3 devices, 3 of 3 ports up"
    assert [path for path in opened if "counters/" in path] == []


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(", "f:2: rdma: `exclude` is not a regular expression"),
        ("a{99999999999999999999}", "f:2: rdma: `exclude` is not a regular expression"),
        ("(" * 2000 + ")" * 2000, "f:2: rdma: `exclude` is not a regular expression"),
        ("(?a)(?u)x", "f:2: rdma: `exclude` is not a regular expression"),
        ("((.*)*)*x", "f:2: rdma: `exclude` must not repeat a group"),
        ("a" * 5000, "f:2: rdma.exclude: expected `str` of length <= 4096"),
        ("", "f:2: rdma.exclude: expected `str` of length >= 1"),
    ],
    ids=["invalid", "huge count", "deep", "flags", "endless", "long", "empty"],
)
def test_a_bad_exclude_is_a_settings_error(pattern, message):
    with pytest.raises(UserError) as refused:
        parse(f"\nrdma: {{exclude: '{pattern}'}}".encode(), "f", {})
    assert str(refused.value).startswith(message)


def test_a_failing_file_is_tried_ever_more_seldom_until_it_answers(sysfs, opened, caplog):
    bad = sysfs / "class/infiniband/mlx5_0/ports/1/counters/symbol_error"
    make_unreadable(bad)
    clock = Clock()
    reader = RdmaReader(GuardedFiles(clock=clock))

    def counters():
        clock.now += 10
        opened.clear()
        return poll(sysfs, OURS, reader).devices[0].ports[0].counters

    tries = []
    for _ in range(320):
        assert counters()["link_downed"] == 102
        if str(bad) in opened:
            tries.append(clock.now)
    assert [b - a for a, b in pairwise(tries)] == [10, 20, 40, 80, 160, 320, 640, 900, 900]
    assert caplog.text.count(str(bad)) == 1

    bad.rmdir()
    bad.write_text("7")
    clock.now += 900
    assert counters()["symbol_error"] == 7
    make_unreadable(bad)
    for _ in range(2):  # its earlier failures are forgotten
        assert counters()["symbol_error"] is None
        assert str(bad) in opened


def test_a_port_that_comes_up_has_its_files_tried_at_once(sysfs):
    port = sysfs / "class/infiniband/mlx5_0/ports/1"
    (port / "state").write_text("1: DOWN")
    make_unreadable(port / "rate")
    reader = RdmaReader(GuardedFiles(clock=Clock()))
    assert poll(sysfs, OURS, reader).devices[0].ports[0].rate is None
    (port / "rate").rmdir()
    (port / "rate").write_text("8 Gb/sec")
    assert poll(sysfs, OURS, reader).devices[0].ports[0].rate is None
    (port / "state").write_text("4: ACTIVE")
    assert poll(sysfs, OURS, reader).devices[0].ports[0].rate == 1e9


def test_a_file_that_hung_is_backed_off_from_too(tmp_path):
    file = tmp_path / "slow"
    os.mkfifo(file)
    clock = Clock()
    files = GuardedFiles(patience=0.1, clock=clock)

    def value():
        return files.run(lambda read: read(str(file)))

    assert value() is None
    os.close(os.open(file, os.O_WRONLY))  # lets the stuck read end
    until(lambda: not files.stuck)
    file.unlink()
    file.write_text("7")
    assert value() is None
    clock.now += 10
    assert value() == "7"


def test_a_device_that_returns_starts_afresh(sysfs):
    folder = sysfs / "class/infiniband/mlx5_0"
    make_unreadable(folder / "ports/1/state")
    reader = RdmaReader(GuardedFiles(clock=Clock()))
    assert poll(sysfs, OURS, reader).devices[0].ports[0].up is None
    shutil.rmtree(folder)
    assert "mlx5_0" not in poll(sysfs, OURS, reader).on_host
    add_rdma_device(sysfs, "mlx5_0")
    assert poll(sysfs, OURS, reader).devices[0].ports[0].up


class SoftRoceKernel(AbstractContextManager):
    """Answers RDMA netlink for rxe0 on nic0 and rxe1 on nic1, and notes which are asked about."""

    def __init__(self):
        self.asked = set()

    def __exit__(self, *error):
        pass

    def dump(self, kind, request=b""):
        if kind == rdma_netlink._GET:
            return [
                u32(rdma_netlink._DEV_INDEX, n) + string(rdma_netlink._DEV_NAME, f"rxe{n}")
                for n in range(2)
            ]
        interface = string(rdma_netlink._NDEV_NAME, f"nic{self._note(request)}")
        states = u32(rdma_netlink._PORT_STATE, 4) + u32(rdma_netlink._PORT_PHYS_STATE, 5)
        return [u32(rdma_netlink._PORT_INDEX, 1) + states + interface]

    def get(self, kind, request=b""):
        if kind == rdma_netlink._SYS_GET:
            return u32(rdma_netlink._NETNS_MODE, 1)
        self._note(request)
        entries = (
            attribute(
                0, string(rdma_netlink._COUNTER_NAME, name) + u32(rdma_netlink._COUNTER_VALUE, 5)
            )
            for name in ("sent_pkts", "send_err", "new_drops", "ack_deferred")
        )
        return (
            attribute(rdma_netlink._COUNTERS, b"".join(entries))
            if kind == rdma_netlink._STAT_GET
            else b""
        )

    def _note(self, request):
        index = number(attributes(request)[rdma_netlink._DEV_INDEX])
        self.asked.add(f"rxe{index}")
        return index


def u32(kind, value):
    return attribute(kind, struct.pack("I", value))


def string(kind, value):
    return attribute(kind, value.encode() + b"\0")


@pytest.fixture
def kernel(monkeypatch):
    fake = SoftRoceKernel()
    monkeypatch.setattr(rdma_netlink, "Netlink", lambda protocol: fake)
    return fake


def test_a_device_is_chosen_by_the_interface_that_only_netlink_tells(tmp_path, kernel, opened):
    add_rdma_device(tmp_path, "rxe0", "rxe")
    add_rdma_device(tmp_path, "rxe1", "rxe")
    assert names(poll(tmp_path, [Identity("dev", interface="nic1")])) == ["rxe1"]
    assert touched(opened) == {"rxe1"}
    kernel.asked.clear()
    assert names(poll(tmp_path, None, exclude="rxe1")) == ["rxe0"]
    assert kernel.asked == {"rxe0"}


def test_netlink_gives_the_wanted_counters_of_wanted_devices(kernel):
    _, (read, skipped) = rdma_netlink.read_namespace(
        lambda name: name == "rxe0", with_counters=True
    )
    assert read.ports[0].counters == {"sent_pkts": 5, "send_err": 5, "new_drops": 5}
    assert skipped == RdmaDevice("rxe1", [])
    assert kernel.asked == {"rxe0"}
