-- KEYS[4], KEYS[5]: draft, part. ARGV: table, token, what it reflects, the generation that it must
-- replace ('' for any), the position that it was built at. Returns the new generation.
if tonumber(ARGV[5]) < tonumber(redis.call('HGET', meta, 'restored') or 0) then return false end
if redis.call('EXISTS', KEYS[4]) == 0 then return false end
if ARGV[4] ~= '' and ARGV[4] ~= read_part(ARGV[1]).generation then return false end
local generation = redis.call('HINCRBY', meta, 'generation', 1)
adopt(KEYS[4], KEYS[5])
-- The empty entry moves the head, which makes every replica read the manifest.
write_part(ARGV[1], {
  token = ARGV[2], generation = generation, includes = append(''), reflects = ARGV[3],
})
return generation
