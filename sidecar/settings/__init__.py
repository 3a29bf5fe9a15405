"""Settings from flags and the YAML file."""
