-- KEYS[4]: imports. ARGV: digest, chunk number, entry, the record to leave ('' for none).
-- Appends the chunk only in its turn, so that a repeated or concurrent import adds it once.
local record = redis.call('HGET', KEYS[4], ARGV[1])
if (record and cjson.decode(record).done or 0) ~= tonumber(ARGV[2]) then return false end
if ARGV[4] == '' then
  redis.call('HDEL', KEYS[4], ARGV[1])
else
  redis.call('HSET', KEYS[4], ARGV[1], ARGV[4])
end
return append(ARGV[3])
