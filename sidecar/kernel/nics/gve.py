"""Google Cloud. It shows no pause or physical-layer counter."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.DISCARD, "{d}_dropped rx_buf_alloc_fail rx_desc_err_dropped_pkt"),
)
