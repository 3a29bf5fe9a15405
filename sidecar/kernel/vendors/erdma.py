"""Alibaba Elastic RDMA. From hw/erdma/erdma_verbs.c."""

from sidecar.kernel.vendors.table import CONGESTION, UNKNOWN, Table, total

TABLE = Table(
    driver="erdma",
    traffic={
        "receive_bytes": total("rx_bytes_cnt"),
        "transmit_bytes": total("tx_bytes_cnt"),
        "receive_packets": total("rx_packets_cnt"),
        "transmit_packets": total("tx_packets_cnt"),
    },
    events={
        # The instance reached its limit of bytes or packets a second.
        "rx_bps_limit_drop_cnt": CONGESTION,
        "rx_pps_limit_drop_cnt": CONGESTION,
        "tx_bps_limit_drop_cnt": CONGESTION,
        "tx_pps_limit_drop_cnt": CONGESTION,
        # The source does not say what was disabled.
        "rx_disable_drop_cnt": UNKNOWN,
        "tx_disable_drop_cnt": UNKNOWN,
    },
)
