"""Results, as data and as tables."""
