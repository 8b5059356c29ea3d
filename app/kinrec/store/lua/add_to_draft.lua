-- KEYS[4]: draft. ARGV: chunk number, chunk.
if redis.call('EXISTS', KEYS[4]) == 0 then return false end
redis.call('HSET', KEYS[4], ARGV[1], ARGV[2])
return 1
