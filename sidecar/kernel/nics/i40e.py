"""Intel 700. Names that begin with `port.` are of the whole port."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PHYSICAL, "port.rx_crc_errors port.illegal_bytes"),
    (Kind.PAUSE, "port.link_xon_{d} port.link_xoff_{d}"),
    (Kind.PAUSE, "port.{d}_priority_{p}_xon_{d} port.{d}_priority_{p}_xoff_{d}"),
    (Kind.DISCARD, "rx_missed_errors port.rx_discards port.tx_dropped_link_down"),
)
