"""Figures of a ranking, of scores and of learning curves.

Each function returns a Matplotlib `Figure` made without pyplot, so a server can call it.
`render` turns one into bytes, and `save` into a file.
"""

from blindtrial_eval.reports.figures.board import pairwise_wins, place_intervals
from blindtrial_eval.reports.figures.canvas import FORMATS, render, save
from blindtrial_eval.reports.figures.lanes import learning_curves, score_distributions

__all__ = [
    "FORMATS",
    "learning_curves",
    "pairwise_wins",
    "place_intervals",
    "render",
    "save",
    "score_distributions",
]
