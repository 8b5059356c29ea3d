"""Offline experiments: how good a setting is on held-out ratings, and which is best."""
