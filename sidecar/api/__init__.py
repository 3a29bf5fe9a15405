"""The Kubernetes API: requests, watches and the fields we read."""
