"""From tracked events to text for a person."""
