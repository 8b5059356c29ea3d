"""The similarity formulas."""
