"""RDMA devices in a folder laid out as sysfs, with each vendor's counter names.

The names are those of Linux 7.3-rc7. hfi1's are a sample, and ionic's come from its firmware.
"""

import shlex

STANDARD = """
    symbol_error link_error_recovery link_downed port_rcv_errors port_rcv_remote_physical_errors
    port_rcv_switch_relay_errors port_xmit_discards port_xmit_constraint_errors VL15_dropped
    port_rcv_constraint_errors local_link_integrity_errors excessive_buffer_overrun_errors
    port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets port_xmit_wait
"""
MLX5 = """
    rx_write_requests rx_read_requests rx_atomic_requests rx_dct_connect out_of_buffer
    out_of_sequence duplicate_request rnr_nak_retry_err packet_seq_err implied_nak_seq_err
    local_ack_timeout_err rp_cnp_ignored rp_cnp_handled np_ecn_marked_roce_packets np_cnp_sent
    resp_local_length_error resp_cqe_error req_cqe_error req_remote_invalid_request
    req_remote_access_errors resp_remote_access_errors resp_cqe_flush_error req_cqe_flush_error
    req_transport_retries_exceeded req_rnr_retries_exceeded roce_adp_retrans roce_adp_retrans_to
    roce_slow_restart roce_slow_restart_cnps roce_slow_restart_trans rx_icrc_encapsulated
"""
MLX4 = """
    rq_num_lle sq_num_lle rq_num_lqpoe sq_num_lqpoe rq_num_lpe sq_num_lpe rq_num_wrfe sq_num_wrfe
    sq_num_mwbe sq_num_bre sq_num_rire rq_num_rire sq_num_rae rq_num_rae sq_num_roe sq_num_tree
    sq_num_rree rq_num_rnr sq_num_rnr rq_num_oos sq_num_oos rq_num_dup sq_num_to
"""
EFA = """
    tx_bytes tx_pkts rx_bytes rx_pkts rx_drops send_bytes send_wrs recv_bytes recv_wrs
    rdma_read_wrs rdma_read_bytes rdma_read_wr_err rdma_read_resp_bytes rdma_write_wrs
    rdma_write_bytes rdma_write_wr_err rdma_write_recv_bytes retrans_bytes retrans_pkts
    retrans_timeout_events unresponsive_remote_events impaired_remote_conn_events
"""
BNXT_RE = """
    rx_pkts rx_bytes tx_pkts tx_bytes recoverable_errors tx_roce_errors tx_roce_discards
    rx_roce_errors rx_roce_discards local_ack_timeout_err packet_seq_err max_retry_exceeded
    rnr_nak_retry_err implied_nak_seq_err unrecoverable_err bad_resp_err local_qp_op_err
    local_protection_err mem_mgmt_op_err req_remote_invalid_request req_remote_access_errors
    remote_op_err duplicate_request res_exceed_max resp_local_length_error res_exceeds_wqe
    res_opcode_err res_rx_invalid_rkey res_rx_domain_err res_rx_no_perm res_rx_range_err
    res_tx_invalid_rkey res_tx_domain_err res_tx_no_perm res_tx_range_err res_irrq_oflow
    res_unsup_opcode res_unaligned_atomic res_rem_inv_err res_mem_err res_srq_err res_cmp_err
    res_invalid_dup_rkey res_wqe_format_err res_cq_load_err res_srq_load_err res_tx_pci_err
    res_rx_pci_err out_of_sequence tx_atomic_req tx_read_req tx_read_resp tx_write_req tx_send_req
    tx_roce_only_pkts tx_roce_only_bytes rx_atomic_requests rx_read_requests rx_read_resp
    rx_write_requests rx_send_req rx_roce_only_pkts rx_roce_only_bytes rx_roce_good_pkts
    rx_roce_good_bytes out_of_buffer np_cnp_pkts rp_cnp_handled np_ecn_marked_roce_packets
    req_cqe_error resp_cqe_error resp_remote_access_errors
"""
IRDMA = """
    ip4InDiscards ip4InTruncatedPkts ip4OutNoRoutes ip6InDiscards ip6InTruncatedPkts
    ip6OutNoRoutes rxVlanErrors ip4InOctets ip4InPkts ip4InReasmRqd ip4InMcastPkts ip4OutOctets
    ip4OutPkts ip4OutSegRqd ip4OutMcastPkts ip6InOctets ip6InPkts ip6InReasmRqd ip6InMcastPkts
    ip6OutOctets ip6OutPkts ip6OutSegRqd ip6OutMcastPkts InRdmaReads InRdmaSends InRdmaWrites
    OutRdmaReads OutRdmaSends OutRdmaWrites RdmaBnd RdmaInv cnpHandled cnpIgnored cnpSent
    ip4InMcastOctets ip4OutMcastOctets ip6InMcastOctets ip6OutMcastOctets RxUDP TxUDP RxECNMrkd
    RetransSegs InOptErrors InProtoErrors InSegs OutSegs 'RNR sent' 'RNR received'
    'ord limit count' 'ird limit count' 'Rx atomics' 'Tx atomics' 'Nak Sequence Error'
    'Nak Sequence Error Implied' RTO 'Rcvd Out of order packets' 'CRC errors'
"""
MANA = """
    requester_timeout requester_oos_nak requester_rnr_nak responder_rnr_nak responder_oos
    responder_dup_request requester_implicit_nak requester_readresp_psn_mismatch nak_inv_req
    nak_access_error nak_opp_error nak_inv_read responder_local_len_error
    requestor_local_prot_error responder_rem_access_error responder_local_qp_error
    responder_malformed_wqe general_hw_error requester_rnr_nak_retries_exceeded
    requester_retries_exceeded total_fatal_error received_cnps num_qps_congested rate_inc_events
    num_qps_recovered current_rate dup_rx_requests tx_bytes rx_bytes rx_send_requests
    rx_write_requests rx_read_requests tx_packets rx_packets
"""
ERDMA = """
    tx_reqs_cnt tx_packets_cnt tx_bytes_cnt tx_disable_drop_cnt tx_bps_limit_drop_cnt
    tx_pps_limit_drop_cnt rx_packets_cnt rx_bytes_cnt rx_disable_drop_cnt rx_bps_limit_drop_cnt
    rx_pps_limit_drop_cnt
"""
HNS = """
    rx_rc_pkt rx_uc_pkt rx_ud_pkt rx_xrc_pkt rx_pkt rx_err_pkt rx_cnp_pkt tx_rc_pkt tx_uc_pkt
    tx_ud_pkt tx_xrc_pkt tx_pkt tx_err_pkt tx_cnp_pkt trp_get_mpt_err_pkt trp_get_irrl_err_pkt
    ecn_doorbell rx_buffer trp_rx_sof cq_cqe cq_poe cq_notify
"""
RXE = """
    sent_pkts rcvd_pkts duplicate_request out_of_seq_request rcvd_rnr_err send_rnr_err
    rcvd_seq_err ack_deferred retry_exceeded_err retry_rnr_exceeded_err completer_retry_err
    send_err link_downed rdma_sends rdma_recvs sent_bytes rcvd_bytes
"""
HFI1 = """
    TxPkt TxWords TxWait RxPkt RxWords LoopPkts RcResend RnrNak OtherNak RcTimeOut PktDrop DmaWait
    RcSeqNak RcDupRew RdmaSeq Unaligned SeqNak RcCrWait RcAcks
"""
IONIC = """
    tx_rdma_ucast_bytes tx_rdma_ucast_pkts tx_rdma_mcast_bytes tx_rdma_mcast_pkts tx_rdma_cnp_pkts
    rx_rdma_ucast_bytes rx_rdma_ucast_pkts rx_rdma_mcast_bytes rx_rdma_mcast_pkts rx_rdma_cnp_pkts
    rx_rdma_ecn_pkts rx_rdma_mtu_discard_pkts tx_rdma_ack_timeout req_rx_cqe_err req_rx_cqe_flush
    req_rx_dup_response req_rx_impl_nak_seq_err req_rx_inval_pkts req_rx_oper_err
    req_rx_pkt_seq_err req_rx_rmt_acc_err req_rx_rmt_req_err req_rx_rnr_retry_err
    req_tx_loc_acc_err req_tx_loc_oper_err req_tx_loc_sgl_inv_err req_tx_mem_mgmt_err
    req_tx_retry_excd_err resp_rx_cqe_err resp_rx_cqe_flush resp_rx_dup_request
    resp_rx_inval_request resp_rx_loc_len_err resp_rx_loc_oper_err resp_rx_outof_atomic
    resp_rx_outof_buf resp_rx_outouf_seq resp_rx_s0_table_err resp_tx_loc_sgl_inv_err
    resp_tx_pkt_seq_err resp_tx_rmt_acc_err resp_tx_rmt_inval_req_err resp_tx_rmt_oper_err
    resp_tx_rnr_retry_err
"""
# The files of a port's `counters/` and `hw_counters/`.
VENDORS = {
    "mlx5": (STANDARD, MLX5),
    "mlx4": (STANDARD, MLX4),
    "efa": ("", EFA),
    "bnxt_re": (STANDARD, BNXT_RE),
    "irdma": ("", IRDMA),
    "mana": ("", MANA),
    "erdma": ("", ERDMA),
    "hns": ("", HNS),
    "rxe": (STANDARD, RXE),
    "hfi1": (STANDARD, HFI1),
    "ionic": ("", IONIC),
    "mthca": (STANDARD, ""),
    "siw": ("", ""),
}


def add_rdma_device(sysfs, name, vendor="mlx5", pci=None, link_layer="InfiniBand", **values):
    """Gives the port's folder. Counters that are not given count up from 100."""
    folder = sysfs / "class/infiniband" / name
    port = folder / "ports/1"
    files = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)"}
    files["link_layer"] = link_layer
    for kind, names in zip(("counters", "hw_counters"), VENDORS[vendor], strict=True):
        files |= {f"{kind}/{n}": values.get(n, 100 + i) for i, n in enumerate(shlex.split(names))}
    if VENDORS[vendor][1]:
        files["hw_counters/lifespan"] = 10  # a setting, which the kernel puts among the counters
    files |= {f"../../{name}": "1" for name in ("board_id", "fw_ver", "hca_type")}
    port.mkdir(parents=True)
    for path, value in files.items():
        (port / path).parent.mkdir(exist_ok=True)
        (port / path).write_text(f"{value}\n")
    if pci:
        function = sysfs / "bus/pci/devices" / pci
        if not function.exists():
            function = sysfs / "devices" / pci
            function.mkdir(parents=True)
        (folder / "device").symlink_to(function.resolve())
    return port


def add_pci_function(sysfs, address, driver="mlx5_core", **values):
    """A card in a slot of its own, at the full speed of both. Gives its folder."""
    link = {"max_link_speed": "32.0 GT/s PCIe", "max_link_width": 16}
    files = {"vendor": "0x15b3", "device": "0x1021", "numa_node": 1, "power_state": "D0"}
    files |= {name.replace("max", "current"): value for name, value in link.items()}
    files |= link | {f"../{name}": value for name, value in link.items()} | values
    folder = sysfs / "devices/pci0000:80" / f"0000:80:{address[5:7]}.0" / address
    folder.mkdir(parents=True)
    for name, value in files.items():
        (folder / name).write_text(f"{value}\n")
    (folder / "driver").symlink_to(f"../../../../bus/pci/drivers/{driver}")
    (sysfs / "bus/pci/devices").mkdir(parents=True, exist_ok=True)
    (sysfs / "bus/pci/devices" / address).symlink_to(folder)
    return folder


def rewrite(file, value):
    """At one stroke, since a reader never finds a sysfs file empty."""
    new = file.with_name(".new")
    new.write_text(f"{value}\n")
    new.replace(file)


def make_unreadable(file):
    """Root can read any file, but not a folder."""
    file.unlink()
    file.mkdir()
