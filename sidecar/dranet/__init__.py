"""All that is known of DraNet's wording: its text log, from v1.0.0 on, and its error texts."""

DRIVER = "dra.net"
