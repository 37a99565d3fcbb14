"""Failures that are not known to be the agent's, and organizers' rulings on them."""
