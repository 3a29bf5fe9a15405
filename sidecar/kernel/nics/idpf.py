"""Intel IPU. It shows no pause or physical-layer counter."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.DISCARD, "tx-skb_drops"),
)
