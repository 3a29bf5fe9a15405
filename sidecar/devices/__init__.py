"""What is published, held and free. No I/O happens here."""
