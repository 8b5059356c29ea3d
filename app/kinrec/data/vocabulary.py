"""Names and limits that every layer shares. Light to import."""

from typing import Literal, get_args

Method = Literal["user", "item"]
METHODS: tuple[Method, ...] = get_args(Method)

EASE = "ease"  # the one measure that is learned rather than a formula

MAX_K = 1000

# Of a rating or count. Keeps sums of squares far from overflow, in float32 too.
MAX_MAGNITUDE = 1e12
