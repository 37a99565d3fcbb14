"""Batches of lanes for `evaluate`, `tune` and the server's jobs: pools, clusters, the journal."""
