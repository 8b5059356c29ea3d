-- KEYS[4..]: the hashes to replace, then each part's draft and own key. A part without a token is
-- dropped. ARGV[1]: JSON, as store/replacing.py makes it.
-- Returns nothing if the store is no longer as the caller saw it.
local plan = cjson.decode(ARGV[1])
if plan.expected ~= '' and plan.expected ~= head then return false end
local first_part, named = 4 + #plan.hashes, {}
for i, part in ipairs(plan.parts) do
  named[part.name] = true
  if part.token and redis.call('EXISTS', KEYS[first_part + 2 * i - 2]) == 0 then return false end
end
for _, name in ipairs(redis.call('HKEYS', manifest)) do
  if not named[name] then return false end
end

-- The new head lies beyond both histories, and the log does not lead to it: every replica reloads.
head = string.format('%.0f', math.max(tonumber(head), tonumber(plan.position)))
local position = append('')
redis.call('UNLINK', log, manifest)
redis.call('HSET', meta, 'restored', position, 'scrubbed', plan.erased_at)

for i, fields in ipairs(plan.hashes) do
  redis.call('UNLINK', KEYS[3 + i])
  for field, value in pairs(fields) do redis.call('HSET', KEYS[3 + i], field, value) end
end

-- Above every generation so far, so that no job's result for an old table is accepted.
local last = tonumber(redis.call('HGET', meta, 'generation') or 0)
redis.call('HINCRBY', meta, 'generation', plan.generation)
for i, part in ipairs(plan.parts) do
  local draft, key = KEYS[first_part + 2 * i - 2], KEYS[first_part + 2 * i - 1]
  if part.token then
    adopt(draft, key)
    part.generation = part.generation > 0 and last + part.generation or 0
    part.includes = position
    write_part(part.name, part)
  else
    redis.call('UNLINK', key)
  end
end
return position
