"""Readers: a module for each corpus, and the label tables that point into them."""
