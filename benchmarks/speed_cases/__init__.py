"""What speed.py times. Each case runs in a process of its own."""
