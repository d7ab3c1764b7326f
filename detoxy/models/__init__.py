"""Encoders, heads, CTC decoding and text models."""
