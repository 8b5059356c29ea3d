-- KEYS[4]: lease. ARGV: holder, milliseconds (0 gives it up).
if (redis.call('GET', KEYS[4]) or ARGV[1]) ~= ARGV[1] then return false end
if ARGV[2] == '0' then return redis.call('DEL', KEYS[4]) end
redis.call('SET', KEYS[4], ARGV[1], 'PX', ARGV[2])
return 1
