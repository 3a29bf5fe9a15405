"""Soft-RoCE. From sw/rxe/rxe_hw_counters.c. In Linux 6.1 it counts no bytes.

Its `link_downed` has its kind from the standard table, but goes on past 255.
"""

from sidecar.kernel.vendors.table import TRANSPORT, WORKLOAD, Table, total

TABLE = Table(
    driver="rxe",
    traffic={
        "receive_bytes": total("rcvd_bytes"),
        "transmit_bytes": total("sent_bytes"),
        "receive_packets": total("rcvd_pkts"),
        "transmit_packets": total("sent_pkts"),
    },
    events={
        "duplicate_request": TRANSPORT,
        "out_of_seq_request": TRANSPORT,
        "rcvd_seq_err": TRANSPORT,
        "completer_retry_err": TRANSPORT,
        "retry_exceeded_err": TRANSPORT,
        "send_err": TRANSPORT,
        "rcvd_rnr_err": WORKLOAD,
        "send_rnr_err": WORKLOAD,
        "retry_rnr_exceeded_err": WORKLOAD,
    },
)
