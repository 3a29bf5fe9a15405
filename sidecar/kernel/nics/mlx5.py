"""NVIDIA ConnectX-4 and later. Only a physical function has the pause counters.

`outbound_pci_stalled_rd` and `_wr` are percentages, not counters. Their `_events` count the
seconds in which they were over 30.
"""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PHYSICAL, "rx_crc_errors_phy rx_symbol_err_phy rx_pcs_symbol_err_phy"),
    (Kind.CORRECTED, "rx_corrected_bits_phy"),
    (Kind.PAUSE, "{d}_pause_ctrl_phy {d}_prio{p}_pause"),
    (Kind.PAUSE_TIME, "{d}_global_pause_duration {d}_prio{p}_pause_duration"),
    (Kind.PAUSE_STORM, "tx_pause_storm_warning_events tx_pause_storm_error_events"),
    (Kind.PCIE, "{d}_pci_signal_integrity outbound_pci_buffer_overflow"),
    (Kind.PCIE, "outbound_pci_stalled_rd_events outbound_pci_stalled_wr_events"),
    (Kind.DISCARD, "rx_out_of_buffer {d}_discards_phy rx_prio{p}_discards rx_prio{p}_buf_discard"),
)
