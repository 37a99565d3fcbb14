"""Competitions: creating, showing and closing them, and when their stages are open."""
