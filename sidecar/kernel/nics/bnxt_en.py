"""Broadcom NetXtreme."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PHYSICAL, "rx_fcs_err_frames rx_align_err_frames rx_pcs_symbol_err"),
    (Kind.PHYSICAL, "rx_fec_uncorrectable_blocks"),
    (Kind.CORRECTED, "rx_corrected_bits rx_fec_corrected_blocks"),
    (Kind.PAUSE, "{d}_pause_frames {d}_pfc_ena_frames_pri{p}"),
    (Kind.PAUSE_TIME, "pfc_pri{p}_{d}_duration_us"),
    (Kind.PAUSE, "continuous_pause_events continuous_roce_pause_events"),
    (Kind.DISCARD, "{d}_stat_discard {d}_total_ring_discards rx_discard_packets_cos{p}"),
)
