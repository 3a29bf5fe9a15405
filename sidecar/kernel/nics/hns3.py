"""HiSilicon."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PHYSICAL, "mac_rx_fcs_err_pkt_num"),
    (Kind.PAUSE, "mac_{d}_mac_pause_num mac_{d}_pfc_pri{p}_pkt_num"),
    (Kind.PAUSE_TIME, "mac_{d}_pause_xoff_time mac_{d}_pfc_pri{p}_xoff_time"),
)
