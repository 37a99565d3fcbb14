"""Experiments that use Blindtrial as a researcher would: through its public API."""
