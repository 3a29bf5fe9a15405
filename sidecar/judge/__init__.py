"""From what is true now to a list of problems. No I/O happens here."""
