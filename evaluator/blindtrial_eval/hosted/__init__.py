"""Hosted play: a submission's lanes, each in a sandbox."""
