"""RDMA devices as plain data, and which of each vendor's counters we read.

The names are those of Linux 6.1, in drivers/infiniband: core/sysfs.c for `counters/`, and
each driver's own table for `hw_counters/`.
"""

from collections.abc import Mapping

from msgspec import Struct

_ERRORS = """
    symbol_error link_error_recovery link_downed port_rcv_errors port_xmit_discards
    port_rcv_remote_physical_errors local_link_integrity_errors excessive_buffer_overrun_errors
    port_xmit_constraint_errors port_rcv_constraint_errors
    out_of_buffer out_of_sequence packet_seq_err local_ack_timeout_err rnr_nak_retry_err
    implied_nak_seq_err duplicate_request req_cqe_error resp_cqe_error roce_adp_retrans
    rx_drops rdma_read_wr_err
    ip4InDiscards ip6InDiscards ip4OutNoRoutes ip6OutNoRoutes rxVlanErrors tcpRetransSegs
    tcpInProtoErrors
    rx_roce_errors rx_roce_discards to_retransmits seq_err_naks_rcvd max_retry_exceeded
    rnr_naks_rcvd unrecoverable_err oos_drop_count rx_out_of_buffer
    out_of_seq_request rcvd_rnr_err send_rnr_err rcvd_seq_err retry_exceeded_err
    retry_rnr_exceeded_err completer_retry_err send_err
"""
_CONGESTION = """
    port_xmit_wait np_cnp_sent np_ecn_marked_roce_packets rp_cnp_handled
    cnpSent cnpHandled RxECNMrkd
"""
EVENTS = frozenset((_ERRORS + _CONGESTION).split())

# For each total, the first group of counters that a port has is summed.
_TRAFFIC = {
    "receive_bytes": ("port_rcv_data", "rx_bytes", "ip4InOctets ip6InOctets"),
    "transmit_bytes": ("port_xmit_data", "tx_bytes", "ip4OutOctets ip6OutOctets"),
    "receive_packets": ("port_rcv_packets", "rx_pkts", "rcvd_pkts", "ip4InPkts ip6InPkts"),
    "transmit_packets": ("port_xmit_packets", "tx_pkts", "sent_pkts", "ip4OutPkts ip6OutPkts"),
}
_IN_4_BYTE_WORDS = ("port_rcv_data", "port_xmit_data")
WANTED = EVENTS.union(*(group.split() for groups in _TRAFFIC.values() for group in groups))


class Port(Struct):
    number: str
    up: bool | None = None
    rate: float | None = None  # bytes a second
    link_layer: str | None = None
    interface: str | None = None
    counters: dict[str, int | None] = {}  # None: there, but it could not be read


class RdmaDevice(Struct):
    name: str
    ports: list[Port]
    pci_address: str | None = None
    resources: dict[str, int] = {}
    in_pod: bool = False


def traffic(counters: Mapping[str, int | None]) -> dict[str, int]:
    """A total with an unreadable part is left out: a smaller number would look like a reset."""
    totals = {}
    for total, groups in _TRAFFIC.items():
        for group in groups:
            if values := [counters[name] for name in group.split() if name in counters]:
                if None not in values:
                    unit = 4 if group in _IN_4_BYTE_WORDS else 1
                    totals[total] = unit * sum(value or 0 for value in values)
                break
    return totals
