"""A whole competition, played for real."""
