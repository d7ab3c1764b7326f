"""Metrics that say how good a system is."""
