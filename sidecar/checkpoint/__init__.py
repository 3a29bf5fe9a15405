"""Positions, counts and open pairings, saved together or not at all."""
