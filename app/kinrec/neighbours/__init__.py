"""Scoring a row against all others, and tables of the best k."""
