"""From events to calls, claims and pods. No I/O happens here."""
