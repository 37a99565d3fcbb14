"""Paged lists for dashboards: runs, and the scores and curves behind a board."""
