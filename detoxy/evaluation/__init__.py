"""Figures that say how good a system is."""
