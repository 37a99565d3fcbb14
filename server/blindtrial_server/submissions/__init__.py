"""Submissions: uploaded agents, their hosted runs, and nominating one for the test."""
