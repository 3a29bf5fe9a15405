"""AMD Pensando. hw/ionic/ionic_hw_stats.c holds no names: it asks the firmware for them.

These are the names in Pensando's firmware source and in the tools that read such NICs.
"""

from sidecar.kernel.vendors.table import (
    CONGESTION,
    RETRANSMIT,
    TRANSPORT,
    UNKNOWN,
    WORKLOAD,
    Table,
    total,
)

# One for each way in which a request can be wrong: too many series for what they add.
_LEFT_OUT = """
    req_rx_oper_err req_tx_loc_acc_err req_tx_loc_oper_err req_tx_loc_sgl_inv_err
    req_tx_mem_mgmt_err resp_rx_loc_oper_err resp_tx_loc_sgl_inv_err resp_tx_rmt_inval_req_err
    resp_tx_rmt_oper_err
"""

TABLE = Table(
    driver="ionic",
    traffic={
        "receive_bytes": total("rx_rdma_ucast_bytes", "rx_rdma_mcast_bytes"),
        "transmit_bytes": total("tx_rdma_ucast_bytes", "tx_rdma_mcast_bytes"),
        "receive_packets": total("rx_rdma_ucast_pkts", "rx_rdma_mcast_pkts"),
        "transmit_packets": total("tx_rdma_ucast_pkts", "tx_rdma_mcast_pkts"),
    },
    events={
        "tx_rdma_ack_timeout": TRANSPORT,
        "req_tx_retry_excd_err": TRANSPORT,
        "req_rx_pkt_seq_err": TRANSPORT,
        "req_rx_impl_nak_seq_err": TRANSPORT,
        "resp_tx_pkt_seq_err": TRANSPORT,
        "rx_rdma_mtu_discard_pkts": TRANSPORT,
        # These NICs can spread a flow over many paths, which reorders packets by design.
        "resp_rx_outouf_seq": RETRANSMIT,
        "resp_rx_dup_request": RETRANSMIT,
        "req_rx_dup_response": RETRANSMIT,
        "rx_rdma_cnp_pkts": CONGESTION,
        "tx_rdma_cnp_pkts": CONGESTION,
        "rx_rdma_ecn_pkts": CONGESTION,
        "resp_rx_outof_buf": WORKLOAD,
        "req_rx_rnr_retry_err": WORKLOAD,
        "resp_tx_rnr_retry_err": WORKLOAD,
        "req_rx_cqe_err": WORKLOAD,
        "resp_rx_cqe_err": WORKLOAD,
        "req_rx_rmt_acc_err": WORKLOAD,
        "req_rx_rmt_req_err": WORKLOAD,
        "resp_tx_rmt_acc_err": WORKLOAD,
        "resp_rx_loc_len_err": WORKLOAD,
        "resp_rx_s0_table_err": UNKNOWN,
    },
    left_out=frozenset(_LEFT_OUT.split()),
)
