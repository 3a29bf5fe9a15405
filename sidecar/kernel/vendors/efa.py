"""AWS Elastic Fabric Adapter. From hw/efa/efa_verbs.c."""

from sidecar.kernel.vendors.table import RETRANSMIT, TRANSPORT, WORKLOAD, Table, total

TABLE = Table(
    driver="efa",
    traffic={
        "receive_bytes": total("rx_bytes"),
        "transmit_bytes": total("tx_bytes"),
        "receive_packets": total("rx_pkts"),
        "transmit_packets": total("tx_pkts"),
    },
    events={
        "rx_drops": TRANSPORT,
        "unresponsive_remote_events": TRANSPORT,
        "impaired_remote_conn_events": TRANSPORT,
        # EFA's transport expects loss, and resends by another path.
        "retrans_pkts": RETRANSMIT,
        "retrans_bytes": RETRANSMIT,
        "retrans_timeout_events": RETRANSMIT,
        "rdma_read_wr_err": WORKLOAD,
        "rdma_write_wr_err": WORKLOAD,
    },
)
