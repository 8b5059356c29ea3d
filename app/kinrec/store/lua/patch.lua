-- ARGV: table, its generation, what it reflects, what it will reflect, the writer's position, entry.
local part = read_part(ARGV[1])
if part.generation ~= ARGV[2] or part.reflects ~= ARGV[3] or not continues(ARGV[5]) then
  return false
end
part.reflects = ARGV[4]
write_part(ARGV[1], part)
return append(ARGV[6])
