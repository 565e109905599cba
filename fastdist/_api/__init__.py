"""The bulk calls: matrices, search, dedup and the index."""
