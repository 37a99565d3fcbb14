"""Plays agents in other processes, for `evaluate` and `tune`."""
