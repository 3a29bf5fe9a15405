"""Cornelis Omni-Path. From hw/hfi1/chip.c. Its link's errors are in the standard counters."""

from sidecar.kernel.vendors.table import RETRANSMIT, TRANSPORT, UNKNOWN, WORKLOAD, Table

TABLE = Table(
    driver="hfi1",
    traffic={},  # in the standard counters
    events={
        "RcTimeOut": TRANSPORT,
        "RcSeqNak": TRANSPORT,
        "SeqNak": TRANSPORT,
        "RdmaSeq": TRANSPORT,
        # The driver's spelling of a duplicate request.
        "RcDupRew": TRANSPORT,
        "RcResend": RETRANSMIT,
        "RnrNak": WORKLOAD,
        "OtherNak": WORKLOAD,
        # It has many causes, such as a late packet for a queue that has closed.
        "PktDrop": UNKNOWN,
    },
)
