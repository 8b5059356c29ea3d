"""The routes. Their docstrings appear in /docs."""
