"""The job queue, which plays hosted runs and baselines."""
