"""AWS. `conntrack_allowance_available` is a gauge, not a counter."""

from sidecar.kernel.nics.table import Kind, table

TABLE = table(
    (Kind.ALLOWANCE, "bw_in_allowance_exceeded bw_out_allowance_exceeded pps_allowance_exceeded"),
    (Kind.ALLOWANCE, "conntrack_allowance_exceeded linklocal_allowance_exceeded"),
)
