"""NVIDIA ConnectX-3."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PHYSICAL, "rx_crc_errors"),
    (Kind.PAUSE, "{d}_pause {d}_pause_prio_{p}"),
    (Kind.PAUSE_TIME, "{d}_pause_duration {d}_pause_duration_prio_{p}"),
    (Kind.DISCARD, "{d}_dropped rx_fifo_errors"),
)
