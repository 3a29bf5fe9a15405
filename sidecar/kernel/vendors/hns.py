"""HiSilicon RoCE. From hw/hns/hns_roce_main.c. It counts no bytes."""

from sidecar.kernel.vendors.table import CONGESTION, TRANSPORT, UNKNOWN, Table, total

TABLE = Table(
    driver="hns",
    traffic={
        "receive_packets": total("rx_pkt"),
        "transmit_packets": total("tx_pkt"),
    },
    events={
        "rx_err_pkt": TRANSPORT,
        "tx_err_pkt": TRANSPORT,
        "rx_cnp_pkt": CONGESTION,
        "tx_cnp_pkt": CONGESTION,
        "ecn_doorbell": CONGESTION,
        # The source does not say whether a program or the NIC causes these.
        "trp_get_mpt_err_pkt": UNKNOWN,
        "trp_get_irrl_err_pkt": UNKNOWN,
    },
)
