-- ARGV: position, byte budget. Returns the entries after the position and, once they reach the
-- head, the manifest. Returns nothing at a gap.
local position, budget = ARGV[1], tonumber(ARGV[2])
local entries = {}
while position ~= head and budget > 0 do
  local page = redis.call('XRANGE', log, position .. '-1', '+', 'COUNT', 4)
  if #page == 0 then return false end
  for _, entry in ipairs(page) do
    if entry[2][2] ~= position then return false end
    position = entry[1]:match('%d+')
    entries[#entries + 1] = position
    entries[#entries + 1] = entry[2][4]
    budget = budget - #entry[2][4] - 1000
  end
end
return {entries, position == head and redis.call('HGETALL', manifest)}
