"""The threads that keep snapshots in memory for scrapes to read."""
