"""Judging item measures against the catalogue's categories."""
