"""Soft-RoCE in a VM, and other vendors' devices as sysfs fixtures."""

import itertools
import os
import shutil
import sys

from sidecar.kernel.guarded import GuardedFiles
from sidecar.kernel.rdma import RdmaReader
from sidecar.kernel.vendors import traffic
from sidecar.settings.model import Settings
from tests.support.cluster import device, resource_slice
from tests.support.metrics import Metrics, fetch
from tests.support.peers import node_exporter
from tests.support.programs import ROOT, SUPPORT, need, sh, until
from tests.support.sysfs import add_rdma_device


def test_soft_roce_in_a_vm():
    need("qemu-system-x86_64", "ibv_rc_pingpong", "rdma", "prometheus-node-exporter")
    env = os.environ | {"RDMA_VM_KERNEL": str(ROOT / ".tools/debian")}
    done = sh(
        SUPPORT / "rdma-vm.sh", sys.executable, "-m", "tests.programs.in_vm", env=env, cwd=ROOT
    )
    assert "every check ran" in done.stdout


def test_a_node_without_rdma_is_normal(start, tmp_path):
    sidecar = start(sysfs=tmp_path)
    assert sidecar.wait("rdma_devices", 0)("sidecar_source_up", source="rdma") == 1
    assert "rdma" not in sidecar.log.replace(str(tmp_path), "").lower()
    start(sysfs=tmp_path / "typo").wait("sidecar_source_up", 0, source="rdma")


def test_a_ports_state_and_rate_are_read(tmp_path):
    add_rdma_device(tmp_path, "d0")
    port = RdmaReader().poll(Settings(sysfs=str(tmp_path)), None).devices[0].ports[0]
    assert (port.up, port.rate) == (True, 50e9)
    assert "lifespan" not in port.counters


def test_a_bad_file_port_or_device_costs_only_itself(tmp_path):
    port = add_rdma_device(tmp_path, "a")
    add_rdma_device(tmp_path, "b", "irdma").joinpath("hw_counters/ip6InOctets").write_text("N/A")
    shutil.rmtree(add_rdma_device(tmp_path, "c").parent)
    (port / "rate").unlink()
    hanging = port / "counters/symbol_error"
    hanging.unlink()
    os.mkfifo(hanging)
    files = GuardedFiles(patience=0.2, clock=itertools.count(step=60).__next__)
    reader, settings = RdmaReader(files), Settings(sysfs=str(tmp_path))
    a, b, c = reader.poll(settings, None).devices
    assert (a.ports[0].up, a.ports[0].rate, a.ports[0].counters["symbol_error"]) == (
        True,
        None,
        None,
    )
    assert a.ports[0].counters["link_downed"] == 102
    assert list(traffic(b.ports[0].counters)) == [
        "transmit_bytes",
        "receive_packets",
        "transmit_packets",
    ]
    assert c.ports == []

    hanging.write_text("1")
    hanging.unlink()
    hanging.write_text("7")
    until(lambda: reader.poll(settings, None).devices[0].ports[0].counters["symbol_error"] == 7)


def test_devices_join_their_slices_and_one_that_vanishes_is_missing(start, tmp_path, cluster, node):
    add_rdma_device(tmp_path, "mlx5_0")
    add_rdma_device(tmp_path, "mlx5_1", pci="0000:8a:00.0", link_layer="Ethernet")
    devices = [device("by-name", rdmaDevice="mlx5_0"), device("by-pci", pciAddress="0000:8a:00.0")]
    cluster.apply(resource_slice(node, devices))
    sidecar = start(sysfs=tmp_path, kubeconfig=cluster.kubeconfig, node_name=node)
    metrics = sidecar.wait("devices_missing", 0)
    assert (
        metrics("rdma_port_info", rdma_device="mlx5_0", device="by-name", link_layer="InfiniBand")
        == 1
    )
    assert (
        metrics("rdma_port_info", rdma_device="mlx5_1", device="by-pci", link_layer="Ethernet") == 1
    )
    shutil.rmtree(tmp_path / "class/infiniband")
    assert sidecar.wait("devices_missing", 2)("rdma_port_up") is None


def test_values_agree_with_node_exporter(start, tmp_path):
    add_rdma_device(tmp_path, "mlx5_0")
    with node_exporter(f"--path.sysfs={tmp_path}") as peer:
        theirs = Metrics(fetch(peer.url).decode())
    ours = start(sysfs=tmp_path).wait("rdma_devices", 1)
    for our_name, their_name in {
        "rate_bytes_per_second": "rate_bytes_per_second",
        "receive_bytes_total": "port_data_received_bytes_total",
        "transmit_bytes_total": "port_data_transmitted_bytes_total",
        "receive_packets_total": "port_packets_received_total",
        "transmit_packets_total": "port_packets_transmitted_total",
    }.items():
        assert ours(f"rdma_port_{our_name}") == theirs(f"node_infiniband_{their_name}") > 0
    assert (ours("rdma_port_up"), theirs("node_infiniband_state_id")) == (1, 4)
    for counter, their_name in {
        "symbol_error": "symbol_error",
        "link_downed": "link_downed",
        "link_error_recovery": "link_error_recovery",
        "port_rcv_errors": "port_errors_received",
        "port_xmit_discards": "port_discards_transmitted",
        "port_xmit_wait": "port_transmit_wait",
        "port_rcv_remote_physical_errors": "port_receive_remote_physical_errors",
        "port_rcv_constraint_errors": "port_constraint_errors_received",
        "port_xmit_constraint_errors": "port_constraint_errors_transmitted",
        "local_link_integrity_errors": "local_link_integrity_errors",
        "excessive_buffer_overrun_errors": "excessive_buffer_overrun_errors",
    }.items():
        assert (
            ours("rdma_port_events_total", counter=counter)
            == theirs(f"node_infiniband_{their_name}_total")
            > 0
        )
