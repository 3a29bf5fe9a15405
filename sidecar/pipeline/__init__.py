"""From the tailer's items to counts and pod histories, for every command. No I/O happens here."""
