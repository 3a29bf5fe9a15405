"""e1000e, igb and ixgbe. Only ixgbe counts pauses for each packet buffer."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PHYSICAL, "rx_crc_errors rx_align_errors"),
    (Kind.PAUSE, "{d}_flow_control_xon {d}_flow_control_xoff {d}_pb_{p}_pxon {d}_pb_{p}_pxoff"),
    (Kind.DISCARD, "rx_missed_errors rx_no_buffer_count"),
)
