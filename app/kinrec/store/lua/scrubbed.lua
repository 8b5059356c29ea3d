-- ARGV: the position of the last erasure that is complete.
if tonumber(ARGV[1]) > tonumber(head) then return false end
return redis.call('HSET', meta, 'scrubbed', ARGV[1])
