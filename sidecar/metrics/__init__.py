"""From plain data to Prometheus metric families."""
