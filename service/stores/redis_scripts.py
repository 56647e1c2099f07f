"""The Lua scripts through which the Redis store is owned and changed.

A full Redis refuses a script's first write if that adds data, and no later one. So a script that must work
then begins by deleting, and one that must not begins by adding.
"""

# The values of `owner` and `lease` are a server's id followed by a number. `changes` counts the writes that were
# acknowledged, and `since` is when the owner took over. An owner that knows of more changes than Redis does, or of
# as many and a later takeover, has met an older copy of Redis: it takes the store, whoever holds it.
CLAIM = """
    local owner_key, lease_key, since_key, changes_key, heads = unpack(KEYS)
    local id, fence, renewal, milliseconds, role = unpack(ARGV)
    local own_since, own_changes = tonumber(ARGV[6]), tonumber(ARGV[7])
    local owner, lease = redis.call('GET', owner_key), redis.call('GET', lease_key)
    local since = tonumber(redis.call('GET', since_key) or 0)
    local stored_changes = tonumber(redis.call('GET', changes_key) or -1)
    local changes = stored_changes >= 0 and stored_changes or #redis.call('HKEYS', heads)
    local function is_others(value) return value and string.sub(value, 1, #id) ~= id end
    local function number(value) return tonumber(string.sub(value, #id + 1)) end

    local is_older = changes < own_changes or (changes == own_changes and since < own_since)
    local is_displaced = role == 'owner' and is_others(owner)
    local function refusal(reason) return {reason, '', 0, changes} end
    if (is_others(lease) or is_displaced) and not (role == 'owner' and is_older) then return refusal('held') end
    if role == 'waiting' or (role == 'standby' and (not owner or changes < own_changes)) then return refusal('wait') end
    if owner and not is_others(owner) and number(owner) > number(fence) then return refusal('late') end

    redis.call('DEL', lease_key)
    redis.call('SET', lease_key, renewal, 'PX', milliseconds)
    if owner ~= fence then redis.call('SET', owner_key, fence) end
    local verdict = is_displaced and since > own_since and 'retaken' or 'ours'
    if role ~= 'owner' or verdict == 'retaken' then
        local now = redis.call('TIME')
        own_since = math.max(now[1] * 1000 + math.floor(now[2] / 1000), since + 1)
    end
    if role == 'owner' then changes = math.max(changes, own_changes) end
    if since ~= own_since then redis.call('SET', since_key, string.format('%d', own_since)) end
    if changes ~= stored_changes then redis.call('SET', changes_key, string.format('%d', changes)) end
    return {verdict, lease or '', own_since, changes}
"""
RELEASE = "if string.sub(redis.call('GET', KEYS[1]) or '', 1, #ARGV[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"

_FENCE = """
    local owner, heads, manifests, journal, chunks, changes = unpack(KEYS)
    local horde = ARGV[2]
    if redis.call('GET', owner) ~= ARGV[1] then return redis.error_reply('this server does not own the store') end
"""
_EXTENT = """
    local head = tonumber(redis.call('HGET', heads, horde) or 0)
    local first = head - redis.call('LLEN', journal) + 1
"""
_ON_THE_JOURNAL = {
    "position": "return {head, redis.call('HGET', manifests, horde)}",
    "append": """
        if tonumber(ARGV[3]) ~= head + 1 then
            return redis.error_reply('entry ' .. ARGV[3] .. " does not follow the journal's last")
        end
        redis.call('RPUSH', journal, ARGV[4])
        redis.call('HSET', heads, horde, ARGV[3])
        return redis.call('INCR', changes)
    """,
    "entries": """
        local start = math.max(ARGV[3] + 1, first)
        return {start, redis.call('LRANGE', journal, start - first, start - first + 15)}
    """,
    "truncate": """
        if head > tonumber(ARGV[3]) then
            redis.call('LTRIM', journal, 0, ARGV[3] - head - 1)
            redis.call('HSET', heads, horde, ARGV[3])
        end
    """,
    "trim": "if tonumber(ARGV[3]) >= first then redis.call('LTRIM', journal, ARGV[3] - first + 1, -1) end",
}
_OTHERS = {
    "hordes": "return redis.call('HKEYS', heads)",
    "put_chunk": "redis.call('HSET', chunks, ARGV[3], ARGV[4])",
    "drop_chunk": "redis.call('HDEL', chunks, ARGV[3])",
    "switch": """
        redis.call('HDEL', manifests, horde)
        redis.call('HSET', manifests, horde, ARGV[3])
        if ARGV[4] then
            redis.call('UNLINK', journal)
            redis.call('HSET', heads, horde, ARGV[4])
        end
        return redis.call('INCR', changes)
    """,
    "delete": """
        redis.call('HDEL', heads, horde)
        redis.call('HDEL', manifests, horde)
        redis.call('UNLINK', journal, chunks)
        return redis.call('INCR', changes)
    """,
}
FENCED = {name: _FENCE + _EXTENT + body for name, body in _ON_THE_JOURNAL.items()}
FENCED |= {name: _FENCE + body for name, body in _OTHERS.items()}
