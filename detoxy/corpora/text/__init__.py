"""Labelled text, a module for each corpus. One that defines CORPUS is in the register under its name."""
