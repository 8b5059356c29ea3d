"""The Redis that kinrec runs for itself when no URL is given."""
