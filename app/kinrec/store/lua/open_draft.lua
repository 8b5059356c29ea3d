-- KEYS[4]: draft. ARGV: position ('' for none), token, lifetime.
-- The draft is written after the position, so while it exists, the history up to there stands.
if ARGV[1] ~= '' and not continues(ARGV[1]) then return false end
redis.call('HSET', KEYS[4], 'token', ARGV[2])
return redis.call('EXPIRE', KEYS[4], ARGV[3])
