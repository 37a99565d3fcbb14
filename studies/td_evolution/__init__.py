"""Temporal difference against evolution: Whiteson, Taylor and Stone (2009), rerun."""
