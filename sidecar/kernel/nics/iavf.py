"""The virtual functions of Intel 700 and E800."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.DISCARD, "{d}_discards"),
)
