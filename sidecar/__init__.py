"""Prometheus exporter for DRA network drivers."""

__version__ = "0.1.0"
