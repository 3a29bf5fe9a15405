"""NVIDIA ConnectX-4 and later. From hw/mlx5/counters.c."""

from sidecar.kernel.vendors.table import (
    CONGESTION,
    PHYSICAL,
    RETRANSMIT,
    TRANSPORT,
    WORKLOAD,
    Table,
)

# In switchdev mode each VF has a port here, which repeats what the VF's own device counts.
_LEFT_OUT = """
    vport_rnr_nak_retry_err vport_packet_seq_err vport_implied_nak_seq_err
    vport_local_ack_timeout_err vport_resp_local_length_error vport_resp_cqe_error
    vport_req_cqe_error vport_req_remote_access_errors vport_resp_remote_access_errors
    vport_resp_cqe_flush_error vport_req_cqe_flush_error vport_req_transport_retries_exceeded
    vport_req_rnr_retries_exceeded vport_roce_adp_retrans vport_roce_adp_retrans_to
"""

TABLE = Table(
    driver="mlx5",
    traffic={},  # in the standard counters
    events={
        "rx_icrc_encapsulated": PHYSICAL,
        "out_of_sequence": TRANSPORT,
        "packet_seq_err": TRANSPORT,
        "implied_nak_seq_err": TRANSPORT,
        "duplicate_request": TRANSPORT,
        "local_ack_timeout_err": TRANSPORT,
        "req_transport_retries_exceeded": TRANSPORT,
        "roce_adp_retrans": RETRANSMIT,
        "roce_adp_retrans_to": RETRANSMIT,
        "np_cnp_sent": CONGESTION,
        "np_ecn_marked_roce_packets": CONGESTION,
        "rp_cnp_handled": CONGESTION,
        "rp_cnp_ignored": CONGESTION,
        "roce_slow_restart": CONGESTION,
        "roce_slow_restart_cnps": CONGESTION,
        "roce_slow_restart_trans": CONGESTION,
        "out_of_buffer": WORKLOAD,
        "rnr_nak_retry_err": WORKLOAD,
        "req_rnr_retries_exceeded": WORKLOAD,
        "req_remote_invalid_request": WORKLOAD,
        "req_remote_access_errors": WORKLOAD,
        "resp_remote_access_errors": WORKLOAD,
        "resp_local_length_error": WORKLOAD,
        # These include the requests that are flushed whenever a job closes its queues.
        "req_cqe_error": WORKLOAD,
        "resp_cqe_error": WORKLOAD,
        "req_cqe_flush_error": WORKLOAD,
        "resp_cqe_flush_error": WORKLOAD,
    },
    left_out=frozenset(_LEFT_OUT.split()),
)
