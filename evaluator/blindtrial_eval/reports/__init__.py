"""Rankings in words, grids, documents and figures."""
