-- For wrk. Arguments: a path with %d in it, and how many ids to draw from.
local path, ids

function init(arguments)
  path, ids = arguments[1], tonumber(arguments[2])
end

function request()
  return wrk.format("GET", path:format(math.random(ids) - 1))
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"rate": %d, "p99_ms": %f, "failures": %d}',
    summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1e3,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout
  ))
end
