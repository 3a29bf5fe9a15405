"""RDMA devices in a folder laid out as sysfs, with each vendor's counter names."""

MLX5_PORT = """
    symbol_error link_error_recovery link_downed port_rcv_errors port_rcv_remote_physical_errors
    port_rcv_switch_relay_errors port_xmit_discards port_xmit_constraint_errors VL15_dropped
    port_rcv_constraint_errors local_link_integrity_errors excessive_buffer_overrun_errors
    port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets port_xmit_wait
"""
MLX5 = """
    lifespan rx_write_requests out_of_buffer out_of_sequence duplicate_request rnr_nak_retry_err
    packet_seq_err implied_nak_seq_err local_ack_timeout_err rp_cnp_ignored rp_cnp_handled
    np_ecn_marked_roce_packets np_cnp_sent resp_cqe_error req_cqe_error roce_adp_retrans
"""
VENDORS = {
    "mlx5": (MLX5_PORT, MLX5),
    "efa": ("", "lifespan tx_bytes tx_pkts rx_bytes rx_pkts rx_drops send_bytes recv_bytes"),
    "irdma": ("", "ip4InOctets ip6InOctets ip4OutOctets ip6OutOctets ip4InDiscards cnpSent"),
    "bnxt_re": ("", "active_qps rx_pkts rx_bytes tx_pkts tx_bytes to_retransmits"),
}


def add_rdma_device(sysfs, name, vendor="mlx5", pci=None, link_layer="InfiniBand", **values):
    """Gives the port's folder. Counters that are not given count up from 100."""
    folder = sysfs / "class/infiniband" / name
    port = folder / "ports/1"
    files = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)"}
    files["link_layer"] = link_layer
    for kind, names in zip(("counters", "hw_counters"), VENDORS[vendor], strict=True):
        files |= {f"{kind}/{n}": values.get(n, 100 + i) for i, n in enumerate(names.split())}
    files |= {f"../../{name}": "1" for name in ("board_id", "fw_ver", "hca_type")}
    port.mkdir(parents=True)
    for path, value in files.items():
        (port / path).parent.mkdir(exist_ok=True)
        (port / path).write_text(f"{value}\n")
    if pci:
        (sysfs / "devices" / pci).mkdir(parents=True)
        (folder / "device").symlink_to(sysfs / "devices" / pci)
    return port
