"""What needs no server: evaluating, tuning, comparing and filming."""
