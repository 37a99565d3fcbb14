"""Numbered steps: the lanes that this process holds, and how they survive it."""
