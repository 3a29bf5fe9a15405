"""From what the kernel shows of each device, and its past, to its symptoms. No I/O happens here."""
