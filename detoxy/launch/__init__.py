"""Kaldi-compatible job launchers, and in `submit` the one way to call a launcher.

Launchers start before any environment exists, so this package keeps to the standard library of Python 3.8
and imports nothing else of detoxy but `errors`.
"""
