"""Keeps the data in memory in step with the store."""
