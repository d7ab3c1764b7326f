"""Typed configs and the profiles that are built from them."""
