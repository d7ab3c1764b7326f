"""Kaldi data directories and archives."""
