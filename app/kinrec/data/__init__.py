"""Ids, ratings and the updatable sparse matrix. No I/O."""
