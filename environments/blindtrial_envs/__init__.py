"""Domains, distributions, distortions, random streams and the lane engine."""
