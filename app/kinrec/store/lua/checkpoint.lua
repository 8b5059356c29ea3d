-- KEYS[4], KEYS[5]: draft, part. ARGV: part, token, position, generation.
-- Swaps in a snapshot of the same content that needs less of the log.
local part = read_part(ARGV[1])
if redis.call('EXISTS', KEYS[4]) == 0 or part.generation ~= ARGV[4] then return false end
if tonumber(part.includes) > tonumber(ARGV[3]) then return false end
adopt(KEYS[4], KEYS[5])
part.token, part.includes = ARGV[2], ARGV[3]
write_part(ARGV[1], part)
return 1
