"""A script for each step of run.sh: what it declares, and the function that does the work."""
