"""Limits that more than one layer must agree on."""

MAX_LINE = 1 << 20  # bytes
MAX_ERROR_LENGTH = 500  # characters that are kept of an error's text
