"""Runs: admitting, charging and ending them, and their results."""
