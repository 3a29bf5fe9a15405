"""InfiniBand's own port counters (the PMA's), in `counters/`. From core/sysfs.c.

mlx4, mlx5, mthca and hfi1 fill them in. ocrdma fills in only the traffic, and bnxt_re and rxe
repeat some of their `hw_counters/` here.
"""

from sidecar.kernel.vendors.table import Event, Kind, Table, total

TABLE = Table(
    driver="standard",
    traffic={
        "receive_bytes": total("port_rcv_data", unit=4),
        "transmit_bytes": total("port_xmit_data", unit=4),
        "receive_packets": total("port_rcv_packets"),
        "transmit_packets": total("port_xmit_packets"),
    },
    events={
        "symbol_error": Event(Kind.PHYSICAL, bits=16),
        "port_rcv_errors": Event(Kind.PHYSICAL, bits=16),
        "local_link_integrity_errors": Event(Kind.PHYSICAL, bits=4),
        "link_downed": Event(Kind.LINK_DOWN, bits=8),
        "link_error_recovery": Event(Kind.LINK_DOWN, bits=8),
        # The damage was done on an earlier hop, so this port's cable is not the bad one.
        "port_rcv_remote_physical_errors": Event(Kind.TRANSPORT, bits=16),
        "excessive_buffer_overrun_errors": Event(Kind.TRANSPORT, bits=4),
        "port_xmit_discards": Event(Kind.TRANSPORT, bits=16),
        "port_xmit_constraint_errors": Event(Kind.TRANSPORT, bits=8),
        "port_rcv_constraint_errors": Event(Kind.TRANSPORT, bits=8),
        "port_xmit_wait": Event(Kind.CONGESTION, bits=32),
        # Management packets have no flow control, so a burst of them is dropped.
        "VL15_dropped": Event(Kind.CONGESTION, bits=16),
    },
    left_out=frozenset({"port_rcv_switch_relay_errors"}),  # only a switch relays
)
