"""Saving a whole server as one file, and bringing it back."""
