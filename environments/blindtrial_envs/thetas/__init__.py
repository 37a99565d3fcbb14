"""Distributions over a domain's thetas, and how a competition file writes them."""
