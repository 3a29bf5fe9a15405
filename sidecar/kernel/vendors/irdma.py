"""Intel Ethernet, as RoCE or iWARP. From hw/irdma/verbs.c. Some names have spaces."""

from sidecar.kernel.vendors.table import (
    CONGESTION,
    PHYSICAL,
    RETRANSMIT,
    TRANSPORT,
    WORKLOAD,
    Table,
    total,
)

TABLE = Table(
    driver="irdma",
    traffic={
        "receive_bytes": total("ip4InOctets", "ip6InOctets"),
        "transmit_bytes": total("ip4OutOctets", "ip6OutOctets"),
        "receive_packets": total("ip4InPkts", "ip6InPkts"),
        "transmit_packets": total("ip4OutPkts", "ip6OutPkts"),
    },
    events={
        "CRC errors": PHYSICAL,
        "ip4InDiscards": TRANSPORT,
        "ip6InDiscards": TRANSPORT,
        "ip4InTruncatedPkts": TRANSPORT,
        "ip6InTruncatedPkts": TRANSPORT,
        "ip4OutNoRoutes": TRANSPORT,
        "ip6OutNoRoutes": TRANSPORT,
        "rxVlanErrors": TRANSPORT,
        "InOptErrors": TRANSPORT,
        "InProtoErrors": TRANSPORT,
        "Nak Sequence Error": TRANSPORT,
        "Nak Sequence Error Implied": TRANSPORT,
        "RTO": TRANSPORT,
        "RetransSegs": RETRANSMIT,
        "Rcvd Out of order packets": RETRANSMIT,
        "cnpSent": CONGESTION,
        "cnpHandled": CONGESTION,
        "cnpIgnored": CONGESTION,
        "RxECNMrkd": CONGESTION,
        "RNR sent": WORKLOAD,
        "RNR received": WORKLOAD,
        # The names in Linux 6.1.
        "tcpInProtoErrors": TRANSPORT,
        "tcpRetransSegs": RETRANSMIT,
    },
)
