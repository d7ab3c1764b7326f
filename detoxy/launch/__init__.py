"""Kaldi-compatible job launchers.

They start before any environment exists, so this package keeps to the standard library of Python 3.8
and imports nothing else of detoxy.
"""
