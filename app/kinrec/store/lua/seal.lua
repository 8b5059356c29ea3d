-- XTRIM frees only whole nodes of a stream: in the node where it stops, trimmed entries are marked
-- but stay, in memory and in Redis's files. An entry beyond stream-node-max-bytes (by default
-- 4 KiB) gets a node to itself, so a trim that passes this one frees all that came before.
append_all({''}, 'padding', string.rep(' ', 65536))
