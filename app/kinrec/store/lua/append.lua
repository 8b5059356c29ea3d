-- ARGV: entries. Returns their positions.
return append_all(ARGV)
