"""AMD Pensando."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.PHYSICAL, "frames_rx_bad_fcs"),
    (Kind.PAUSE, "frames_{d}_pause frames_{d}_pripause"),
    (Kind.PAUSE_TIME, "rx_pause_1us_count {d}_pripause_{p}_1us_count"),
    (Kind.DISCARD, "frames_rx_dropped hw_{d}_dropped hw_rx_over_errors hw_rx_missed_errors"),
)
