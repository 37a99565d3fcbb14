"""Rankings, the tests behind them, and their tables and figures.

`ranking.rank` computes the one result that every board shows; `result` describes it.
"""
