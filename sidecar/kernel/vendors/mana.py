"""Microsoft Azure Network Adapter. From hw/mana/counters.c."""

from sidecar.kernel.vendors.table import CONGESTION, TRANSPORT, UNKNOWN, WORKLOAD, Table, total

TABLE = Table(
    driver="mana",
    traffic={
        "receive_bytes": total("rx_bytes"),
        "transmit_bytes": total("tx_bytes"),
        "receive_packets": total("rx_packets"),
        "transmit_packets": total("tx_packets"),
    },
    events={
        "requester_timeout": TRANSPORT,
        "requester_oos_nak": TRANSPORT,
        "requester_implicit_nak": TRANSPORT,
        "requester_readresp_psn_mismatch": TRANSPORT,
        "requester_retries_exceeded": TRANSPORT,
        "responder_oos": TRANSPORT,
        "responder_dup_request": TRANSPORT,
        "general_hw_error": TRANSPORT,
        "received_cnps": CONGESTION,
        "requester_rnr_nak": WORKLOAD,
        "responder_rnr_nak": WORKLOAD,
        "requester_rnr_nak_retries_exceeded": WORKLOAD,
        "nak_inv_req": WORKLOAD,
        "nak_inv_read": WORKLOAD,
        "nak_access_error": WORKLOAD,
        "nak_opp_error": WORKLOAD,
        "requestor_local_prot_error": WORKLOAD,
        "responder_local_len_error": WORKLOAD,
        "responder_rem_access_error": WORKLOAD,
        "responder_local_qp_error": WORKLOAD,
        "responder_malformed_wqe": WORKLOAD,
        # The source does not say which errors this adds up.
        "total_fatal_error": UNKNOWN,
    },
)
