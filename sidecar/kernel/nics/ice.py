"""Intel E800. Names that end in `.nic` are of the whole port."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PHYSICAL, "rx_crc_errors.nic illegal_bytes.nic"),
    (Kind.PAUSE, "link_xon_{d}.nic link_xoff_{d}.nic"),
    (Kind.PAUSE, "{d}_priority_{p}_xon.nic {d}_priority_{p}_xoff.nic"),
    (Kind.DISCARD, "rx_dropped rx_dropped.nic tx_dropped_link_down.nic"),
)
