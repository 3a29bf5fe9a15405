"""Broadcom NetXtreme. From hw/bnxt_re/hw_counters.c.

Its standard counters are the low bits of its error and discard counts. They wrap where
InfiniBand's stop, and its `port_rcv_errors` is `rx_roce_errors`, not a sure sign of a bad cable.
"""

from sidecar.kernel.vendors.table import CONGESTION, RETRANSMIT, TRANSPORT, WORKLOAD, Table, total

# One for each way in which a request can be wrong: too many series for what they add.
_LEFT_OUT = """
    local_qp_op_err local_protection_err mem_mgmt_op_err remote_op_err res_opcode_err
    res_rx_domain_err res_rx_range_err res_tx_domain_err res_tx_range_err res_rem_inv_err
    res_mem_err res_srq_err res_cmp_err res_wqe_format_err res_cq_load_err res_srq_load_err
"""

TABLE = Table(
    driver="bnxt_re",
    traffic={
        "receive_bytes": total("rx_bytes"),
        "transmit_bytes": total("tx_bytes"),
        "receive_packets": total("rx_pkts"),
        "transmit_packets": total("tx_pkts"),
    },
    events={
        "rx_roce_errors": TRANSPORT,
        "rx_roce_discards": TRANSPORT,
        "tx_roce_errors": TRANSPORT,
        "tx_roce_discards": TRANSPORT,
        "local_ack_timeout_err": TRANSPORT,
        "packet_seq_err": TRANSPORT,
        "implied_nak_seq_err": TRANSPORT,
        "out_of_sequence": TRANSPORT,
        "duplicate_request": TRANSPORT,
        "max_retry_exceeded": TRANSPORT,
        "bad_resp_err": TRANSPORT,
        "unrecoverable_err": TRANSPORT,
        "res_rx_pci_err": TRANSPORT,
        "res_tx_pci_err": TRANSPORT,
        "recoverable_errors": RETRANSMIT,
        "np_cnp_pkts": CONGESTION,
        "np_ecn_marked_roce_packets": CONGESTION,
        "rp_cnp_handled": CONGESTION,
        "out_of_buffer": WORKLOAD,
        "rnr_nak_retry_err": WORKLOAD,
        "req_cqe_error": WORKLOAD,
        "resp_cqe_error": WORKLOAD,
        "req_remote_invalid_request": WORKLOAD,
        "req_remote_access_errors": WORKLOAD,
        "resp_remote_access_errors": WORKLOAD,
        "resp_local_length_error": WORKLOAD,
        # The names in Linux 6.1.
        "to_retransmits": TRANSPORT,
        "seq_err_naks_rcvd": TRANSPORT,
        "oos_drop_count": TRANSPORT,
        "rnr_naks_rcvd": WORKLOAD,
        "rx_out_of_buffer": WORKLOAD,
    },
    left_out=frozenset(_LEFT_OUT.split()),
)
