-- KEYS[4]: part. ARGV: table.
if redis.call('HDEL', manifest, ARGV[1]) == 0 then return false end
redis.call('UNLINK', KEYS[4])
return append('')
