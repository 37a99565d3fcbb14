"""Playing many lanes in batches: pools, clusters and the journal."""
