"""Rankings and the tests behind them: numbers only.

A result's `summary` and `notes` are left empty here. `reports` puts the words in.
"""
