"""Azure. It counts pauses for each traffic class."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PAUSE, "hc_tc{p}_{d}_pause_phy"),
    (Kind.DISCARD, "hc_rx_discards_no_wqe hc_{d}_pkt_drop_phy"),
)
