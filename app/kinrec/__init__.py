"""A recommendation service that reflects every rating at once."""
