"""The HTTP side: server, TLS, authentication and the status page."""
