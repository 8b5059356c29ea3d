-- ARGV: entries. Returns their positions.
local positions = {}
for i, body in ipairs(ARGV) do
  positions[i] = append(body)
end
return positions
